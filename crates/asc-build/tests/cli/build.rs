//! `new`, `check` and `build`.

use crate::{Folder, ONE, ends_with};

#[test]
fn a_new_crate_checks_and_builds() {
    let folder = Folder::with_crate("fresh");
    folder.ok("check").mentions("1 kernel in `fresh`");
    let report = folder.ok("build --emit ir,cpp --out-dir out --json").json();
    let kernel = &report["kernels"][0];
    assert_eq!(kernel["name"], "top_scores");
    assert!(kernel["compile_seconds"].is_f64() && kernel["ub_bytes"].as_u64() > Some(0), "{report}");
    assert_eq!(folder.list("out"), ["top_scores.cpp", "top_scores.ir"]);
    assert!(folder.read("snapshots/top_scores.cpp.snap").ends_with(&folder.read("out/top_scores.cpp")));
}

#[test]
#[ignore = "builds the simulator again, which takes minutes"]
fn a_new_crate_passes_its_own_tests() {
    let said = ends_with(0, &mut Folder::with_crate("tested").program(env!("CARGO"), "test"));
    assert!(said.stdout.contains("2 passed"), "{}", said.stdout);
}

#[test]
fn new_leaves_a_folder_in_use_alone() {
    let folder = Folder::empty();
    folder.write("mine/notes.txt", "mine");
    folder.fails(1, "new mine", "already exists");
    folder.fails(1, "new mine/notes.txt/inner", "cannot write");
    assert_eq!(folder.list("mine"), ["notes.txt"]);
}

#[test]
fn new_finds_a_name_that_cargo_takes() {
    for (dir, name) in [("My.Kernels", "my-kernels"), ("3d", "kernels-3d"), ("test", "kernels-test")] {
        assert_eq!(Folder::empty().ok(&format!("new {dir} --json")).json()["package"], name);
    }
}

#[test]
fn a_package_or_kernel_that_is_not_there() {
    Folder::empty().fails(1, "check", "Cargo.toml");
    let folder = Folder::with_crate("lacking");
    folder.fails(1, "check --manifest-path other/Cargo.toml", "there is no manifest");
    folder.fails(2, "check -p other", "no package `other`");
    folder.fails(2, "build --kernel top --out-dir out", "no kernel `top`; it has `top_scores`");
}

#[test]
fn one_faulty_kernel_stops_the_build_unless_another_is_chosen() {
    let folder = Folder::with_crate("faulty");
    folder.add_source(ONE);
    folder.edit("src/lib.rs", "2048", "65536");
    folder.fails(1, "check", "the Unified Buffer holds").mentions("src/lib.rs:");
    folder.fails(1, "build --out-dir out", "the Unified Buffer holds");
    folder.ok("build --kernel one --emit cpp --out-dir out");
    assert_eq!(folder.list("out"), ["one.cpp"]);
    folder.edit("src/lib.rs", "y[0] = 1", "y[0] = 1.5");
    ends_with(1, &mut folder.command("check")).mentions("could not compile `faulty`");
}

#[test]
fn two_kernels_of_one_name_are_both_shown() {
    let folder = Folder::with_crate("twins");
    folder.add_source(&format!("{ONE}\npub mod other {{ use asc_kernel::prelude::*; {ONE} }}"));
    for line in ["check", "build --out-dir out", "run one -o out", "snapshot --accept"] {
        folder.fails(1, line, "two kernels are named `one`").mentions("the other is here");
    }
}

#[test]
fn a_crate_without_kernels_has_none() {
    let folder = Folder::with_crate("bare");
    folder.write("src/lib.rs", "");
    assert_eq!(folder.ok("build --json").json()["kernels"], serde_json::json!([]));
    folder.fails(2, "run k", "it has none");
}

#[test]
fn the_dependency_and_the_library_may_be_renamed() {
    let folder = Folder::with_crate("renamed");
    folder.edit("Cargo.toml", "asc-kernel = {", "ascend = { package = \"asc-kernel\",");
    folder.edit("Cargo.toml", "[dependencies]", "[lib]\nname = \"other_name\"\n\n[dependencies]");
    folder.edit("src/lib.rs", "asc_kernel", "ascend");
    folder.ok("snapshot --check").mentions("3 snapshots");
}
