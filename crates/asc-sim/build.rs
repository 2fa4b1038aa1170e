//! Tells the sort unit whether it is optimised. If it is not, inlining its networks gives every temporary a place of its
//! own on the stack, which comes to more than a core's whole stack.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(optimised)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        println!("cargo::rustc-cfg=optimised");
    }
}
