//! The generated code is what was reviewed.

#[test]
fn snapshots_are_current() {
    asc_test::assert_snapshots!(dsl_examples);
}
