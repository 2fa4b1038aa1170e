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

/// A workspace of the kernel crates `{prefix}-a` and `{prefix}-b`, of which the second uses the first.
fn workspace(prefix: &str) -> Folder {
    let folder = Folder::empty();
    let [a, b] = ["a", "b"].map(|letter| format!("{prefix}-{letter}"));
    folder.ok(&format!("new {a}"));
    folder.write("Cargo.lock", folder.read(&format!("{a}/Cargo.lock")));
    let manifest = folder.read(&format!("{a}/Cargo.toml"));
    let (_, source) = manifest.lines().find_map(|line| line.split_once("asc-kernel = {")).unwrap();
    let shared = format!("[workspace.dependencies]\ndsl = {{ package = 'asc-kernel',{source}");
    let profile = "[profile.dev]\npanic = 'abort'\n[profile.dev.package.'*']\ndebug = false";
    folder.write("Cargo.toml", format!("[workspace]\nresolver = '3'\nmembers = ['{a}', '{b}']\n{shared}\n{profile}"));
    let member = |name: &str, more: &str| {
        let package = format!("[package]\nname = '{name}'\nedition = '2024'");
        folder.write(&format!("{name}/Cargo.toml"), format!("{package}\n[dependencies]\ndsl.workspace = true\n{more}"));
    };
    member(&a, "");
    folder.edit(&format!("{a}/src/lib.rs"), "asc_kernel", "dsl");
    member(&b, &format!("{a}.path = '../{a}'\n[features]\ndefault = ['one']\none = []\ntwo = []"));
    let kernels = format!("#[cfg(feature = \"one\")] {ONE}\n#[cfg(feature = \"two\")] {}", ONE.replace("one", "two"));
    folder.write(&format!("{b}/src/lib.rs"), format!("pub use {prefix}_a::*;\nuse dsl::prelude::*;\n{kernels}\n"));
    folder
}

fn kernel_names(folder: &Folder, dir: &str, options: &str) -> Vec<String> {
    let mut command = folder.command(&format!("check --json{options}"));
    let report = ends_with(0, command.current_dir(folder.path.join(dir))).json();
    report["kernels"].as_array().unwrap().iter().map(|kernel| kernel["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_member_of_a_workspace_is_chosen_as_cargo_would() {
    let folder = workspace("member");
    folder.fails(2, "check", "choose a package with -p; those that may have kernels are `member-a`, `member-b`");
    assert_eq!(kernel_names(&folder, ".", " -p member-a"), ["top_scores"]);
    assert_eq!(kernel_names(&folder, ".", " --manifest-path member-b/Cargo.toml"), ["one"]);
    assert_eq!(kernel_names(&folder, "member-b/src", ""), ["one"]);
    folder.ok("snapshot --check -p member-a").mentions("3 snapshots");
}

#[test]
fn features_choose_the_kernels() {
    let folder = workspace("featured");
    assert_eq!(kernel_names(&folder, "featured-b", " -F two"), ["one", "two"]);
    assert_eq!(kernel_names(&folder, "featured-b", " --no-default-features --features two"), ["two"]);
    assert_eq!(kernel_names(&folder, "featured-b", " --all-features"), ["one", "two"]);
    assert_eq!(kernel_names(&folder, "featured-b", " --no-default-features"), [""; 0]);
}

#[test]
fn a_panic_of_host_code_is_reported_even_if_the_profile_aborts() {
    let folder = workspace("aborting");
    folder.edit(
        "aborting-b/src/lib.rs",
        "fn one(#[shape(1)] y: Output<u32>) { y[0] = 1; }",
        "fn one() { host(); } fn host() -> Val<u32> { panic!() }",
    );
    folder.fails(1, "check -p aborting-b", "host code panicked").mentions("aborting-b/src/lib.rs:3");
}

#[test]
#[cfg(unix)]
fn generated_files_follow_the_target_directory() {
    let folder = Folder::with_crate("targeted");
    folder.ok("check");
    // A link to the folder that the tests share, so that nothing is built again.
    let shared = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel-crates");
    std::os::unix::fs::symlink(shared, folder.path.join("elsewhere")).unwrap();
    let build = |options: &str| {
        ends_with(0, folder.command(&format!("build{options}")).env_remove("CARGO_TARGET_DIR"))
            .mentions("Wrote elsewhere/asc/targeted/top_scores.cpp");
        assert!(!folder.path.join("target").exists());
    };
    build(" --target-dir elsewhere");
    folder.write(".cargo/config.toml", "build.target-dir = 'elsewhere'");
    build("");
}

#[test]
fn a_tensor_beyond_the_limit_or_the_memory_is_refused() {
    let folder = Folder::with_crate("vast");
    folder.add_source("#[kernel] pub fn fill(#[shape(n, n)] y: Output<u32>, n: usize) { y[0] = 1; }");
    folder.fails(1, "run fill n=18446744073709551615 -o out", "2^40");
    folder.fails(1, "run fill n=1048577 -o out", "2^40");
    #[cfg(target_os = "linux")]
    ends_with(1, &mut folder.in_shell("ulimit -v 8000000", "run fill n=1000000"))
        .mentions("cannot allocate 4000000000000 bytes");
}

#[test]
fn a_kernel_file_is_the_same_from_any_folder_and_names_none() {
    let [here, there] = ["portable", "portable"].map(|name| {
        let folder = Folder::with_crate(name);
        folder.ok("build --emit kernel --out-dir out");
        std::fs::read(folder.path.join("out/top_scores.kernel")).unwrap()
    });
    assert!(here == there);
    let kernel = asc_ir::wire::decode(&here).unwrap().kernels.remove(0);
    let files: Vec<&str> = kernel.sites.values().map(|site| &*site.frame.file).collect();
    assert!(files.contains(&"src/lib.rs") && files.contains(&"asc-kernel/src/tile/sort.rs"), "{files:?}");
    assert!(!files.iter().any(|file| file.starts_with('/')), "{files:?}");
}
