//! Driving CANN's compiler, against a stand-in that records its command lines.
#![cfg(unix)]

use assert_cmd::Command;

use crate::{Folder, ONE, ends_with};

pub fn install(tools: &[&str]) -> Folder {
    let cann = Folder::empty();
    cann.write("compiler/tikcpp/tikcfw/kernel_operator.h", "");
    cann.write("compiler/ccec_compiler/bin/README", "");
    for tool in tools {
        let link = cann.path.join("compiler/ccec_compiler/bin").join(tool);
        std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/stand_in.sh"), link).unwrap();
    }
    cann
}

fn build(folder: &Folder, cann: &Folder, options: &str) -> Command {
    let mut command = folder.command(&format!("build {options}"));
    command
        .env("ASCEND_HOME_PATH", &cann.path)
        .env("ASC_CACHE_DIR", cann.path.join("cache"))
        .env("RAYON_NUM_THREADS", "2");
    command
}

#[test]
fn kernels_are_compiled_in_parallel_and_linked() {
    let (folder, cann, meeting) =
        (Folder::with_crate("objects"), install(&["bisheng", "ccec", "ld.lld"]), Folder::empty());
    folder.add_source(ONE);
    let said = ends_with(0, build(&folder, &cann, "--out-dir out").env("MEETING", &meeting.path));
    said.mentions("the stand-in warns").mentions("C++ and device objects");
    assert_eq!(folder.list("out"), ["one.cpp", "one.o", "top_scores.cpp", "top_scores.o"]);
    let record = folder.read("out/one.o");
    let (compile, link) = record.split_once('\n').unwrap();
    let flags = ["bisheng -c -x cce ", "/one.cpp ", "=dav-c220-vec ", " --cce-aicore-only ", "/tikcpp/tikcfw"];
    assert!(flags.iter().all(|flag| compile.contains(flag)), "{compile}");
    assert!(link.starts_with("ld.lld -m aicorelinux -Ttext=0 ") && link.contains(" -static "), "{link}");
}

#[test]
fn a_compiler_error_is_passed_on_and_leaves_no_object() {
    let (folder, cann) = (Folder::with_crate("refused"), install(&["ccec", "ld.lld"]));
    folder.add_source(ONE);
    ends_with(0, &mut build(&folder, &cann, "--out-dir out"));
    folder.edit("src/lib.rs", "y[0] = 1", "y[0] = 2");
    ends_with(1, build(&folder, &cann, "--out-dir out").env("REFUSE", "one"))
        .mentions("one.cpp:3:1: the stand-in refuses");
    assert_eq!(folder.list("out"), ["one.cpp", "top_scores.cpp"]);
}

#[test]
fn a_kernel_with_a_barrier_gets_no_object() {
    let (folder, cann) = (Folder::with_crate("barrier"), install(&["ccec", "ld.lld"]));
    folder.add_source("#[kernel] pub fn meet() { sync_all(); }");
    ends_with(1, &mut build(&folder, &cann, "--emit obj --out-dir out")).mentions("`meet` calls `sync_all`");
    assert_eq!(folder.list("out"), [""; 0]);
    ends_with(0, &mut build(&folder, &cann, "--out-dir out")).mentions("Skipped");
    assert_eq!(folder.list("out"), ["meet.cpp", "top_scores.cpp", "top_scores.o"]);
}

#[test]
fn an_object_does_not_outlive_its_source() {
    let (folder, cann) = (Folder::with_crate("outlived"), install(&["ccec", "ld.lld"]));
    ends_with(0, &mut build(&folder, &cann, "--out-dir out"));
    folder.ok("build --emit cpp --out-dir out");
    assert_eq!(folder.list("out"), ["top_scores.cpp", "top_scores.o"]);
    folder.edit("src/lib.rs", "2048", "1024");
    folder.ok("build --emit cpp --out-dir out");
    assert_eq!(folder.list("out"), ["top_scores.cpp"]);
}

#[test]
fn another_release_of_cann_does_not_take_the_cached_object() {
    let (folder, cann) = (Folder::with_crate("released"), install(&["ccec", "ld.lld"]));
    let build_that_must_be_cached =
        |status| ends_with(status, build(&folder, &cann, "--emit obj").env("REFUSE", "top_scores"));
    ends_with(0, &mut build(&folder, &cann, "--emit obj"));
    build_that_must_be_cached(0).mentions("the stand-in warns");
    cann.write(&format!("{}-linux/ascend_toolkit_install.info", std::env::consts::ARCH), "arch=any\nversion=9.1.0\n");
    build_that_must_be_cached(1).mentions("the stand-in refuses");
    let found = ends_with(0, folder.command("doctor --json").env("ASCEND_HOME_PATH", &cann.path)).json();
    assert!(found["cann"].as_str().unwrap().starts_with("9.1.0 at "), "{found}");
}

#[test]
fn an_incomplete_install_is_named() {
    let folder = Folder::with_crate("incomplete");
    folder.add_source(ONE);
    ends_with(1, &mut build(&folder, &install(&[]), "--out-dir out")).mentions("has no `bisheng` or `ccec`");
    let said = ends_with(1, &mut build(&folder, &install(&["ccec"]), "--out-dir out"));
    assert_eq!(said.stderr.matches("has no `ld.lld`").count(), 1, "{}", said.stderr);
}

#[test]
fn without_cann_only_an_explicit_object_is_an_error() {
    if std::path::Path::new("/usr/local/Ascend").exists() {
        return eprintln!("skipped: this machine has CANN in its default place");
    }
    let folder = Folder::with_crate("uninstalled");
    folder.fails(1, "build --emit obj --out-dir out", "CANN was not found");
    folder.fails(1, "build --emit lib --out-dir out", "`--emit launcher` writes a library's sources without it");
    folder.ok("build --out-dir out").mentions("C++ only");
    assert_eq!(folder.list("out"), ["top_scores.cpp"]);
}
