//! What the macros and rustc refuse. Each file holds many mistakes, since one run must report them all.
//!
//! They are tests of this crate because trybuild builds every dependency again, and this one has no Cranelift.
//! `TRYBUILD=overwrite` updates the `.stderr` files.

#[test]
fn each_mistake_is_reported_at_its_token() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile_fail/refused/*.rs");
    // With a case that passes, trybuild builds rather than checks, and only a build evaluates generic constants.
    cases.pass("tests/compile_fail/accepted.rs");
}
