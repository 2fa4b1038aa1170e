//! The IR and C++ of the kernels in `src/lib.rs`.

#[test]
fn are_as_reviewed() {
    asc_test::assert_snapshots!(codegen_tests);
}
