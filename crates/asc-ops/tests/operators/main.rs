//! The operators against plain references and documented examples. The sanitizer is on throughout.

mod arguments;
mod documented;
mod properties;
mod reference;
mod routing;
mod sampling;

#[test]
fn snapshots_are_current() {
    asc_test::assert_snapshots!(asc_ops);
}
