//! Launch libraries and `--device npu`, against the stand-ins for CANN.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use asc_runtime::Tensor;
use assert_cmd::Command;
use cann_stand_in::Log;

use crate::{Folder, ONE, Said, ends_with};

const TEMPORARY: &str = env!("CARGO_TARGET_TMPDIR");
const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const MEET: &str = "#[kernel] pub fn meet() { sync_all(); }";

fn stand_in() -> PathBuf {
    cann_stand_in::install(TEMPORARY.as_ref())
}

impl Folder {
    /// A command on a machine with a card. Tests share one cache, since each kernel costs a C++ build.
    pub fn on_card(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("ASCEND_HOME_PATH", stand_in()).env("STAND_IN_LOG", self.path.join("calls.log"));
        command.env("ASC_CACHE_DIR", Path::new(TEMPORARY).join("cache"));
        command
    }

    fn with_own_cache(&self, line: &str) -> Command {
        let mut command = self.on_card(line);
        command.env("ASC_CACHE_DIR", self.path.join("cache"));
        command
    }

    pub fn calls(&self) -> Log {
        Log::take(&self.path.join("calls.log"))
    }
}

#[test]
fn whichever_call_fails_it_is_reported_and_nothing_leaks() {
    let folder = Folder::empty();
    folder.save("x.npy", &Tensor::vector(&[3.0f32, 3.0, -1.0]));
    let command = || folder.on_card("op unique-by-key x.npy --device npu");
    let expected = ends_with(0, &mut command());
    expected.mentions("2 launches on the Ascend910B3");
    assert_eq!(expected.stdout, "keys: float32 [2]\n[ 3. -1.]\n");
    let calls = folder.calls();
    let mut reported = std::collections::BTreeSet::new();
    for failing in 1..=calls.0.len() - calls.count("bisheng") {
        let output = command().env("STAND_IN_FAIL_CALL", failing.to_string()).output().unwrap();
        let (calls, stderr) = (folder.calls(), String::from_utf8(output.stderr).unwrap());
        calls.assert_finalised();
        let position = calls.0.iter().position(|line| line.ends_with("injected failure")).unwrap();
        let call = calls.0[position].split(' ').next().unwrap().to_owned();
        if output.status.success() {
            // A thread without a context is given one, and once the results are out, clearing up cannot spoil them.
            let is_clearing_up = !calls.0[position..].iter().any(|line| line.starts_with("aclrtMemcpy"));
            assert!(call == "aclrtGetCurrentContext" || is_clearing_up, "{:#?}", calls.0);
            assert_eq!(output.stdout, expected.stdout.as_bytes());
        } else {
            assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]), "{stderr}");
            // Registration is part of a kernel's first launch.
            assert!(
                stderr.contains(&call.replace("register", "launch")) && stderr.contains("injected failure"),
                "{call}: {stderr}"
            );
            reported.insert(call);
        }
    }
    let all = "aclInit aclrtCreateStream aclrtGetCurrentContext aclrtGetDeviceInfo aclrtGetSocName aclrtMalloc \
        aclrtMemcpy aclrtSetDevice aclrtSynchronizeStream launch register";
    assert_eq!(reported.into_iter().collect::<Vec<_>>().join(" "), all);
}

#[test]
fn a_barrier_kernel_that_cannot_take_its_turn_is_not_launched() {
    let folder = Folder::with_crate("turned");
    folder.add_source(MEET);
    let run = |failing| folder.on_card("run meet --device npu").env("STAND_IN_FAIL_CALL", failing).output().unwrap();
    for failing in ["aclmdlRICaptureGetInfo", "aclrtRegStreamStateCallback", "aclrtCreateEvent"] {
        let (stderr, calls) = (String::from_utf8(run(failing).stderr).unwrap(), folder.calls());
        assert!(stderr.contains("the launch of `meet` failed with ACL error 507899"), "{failing}: {stderr}");
        assert_eq!(calls.count("launch"), 0);
        calls.assert_finalised();
    }
    // With no event to mark the end of its turn, the launch waits for that itself.
    assert!(run("aclrtRecordEvent").status.success());
    let calls = folder.calls().0;
    let after_failure = calls.iter().skip_while(|line| !line.ends_with("injected failure")).nth(1);
    assert_eq!(after_failure.unwrap(), "aclrtSynchronizeStream ok");
}

#[test]
fn a_users_kernel_runs_on_the_card() {
    let folder = Folder::with_crate("carded");
    folder.save("x.npy", &Tensor::new(&[2, 3], &[1.0f32, 3.0, 2.0, 6.0, 5.0, 7.0]));
    ends_with(0, &mut folder.on_card("run top_scores scores=x.npy k=2 --device npu -o results"));
    assert_eq!(folder.load("results/best.npy"), Tensor::new(&[2, 2], &[3.0f32, 2.0, 7.0, 6.0]));
    folder.calls().assert_finalised();
    ends_with(1, &mut folder.on_card("run top_scores scores=x.npy k=4 --device npu"))
        .mentions("it requires `k <= cols");
    assert_eq!(folder.calls().count("launch"), 0);
    folder.add_source("#[kernel] pub fn stop(n: u8) { assert!(n == 0); }");
    ends_with(1, &mut folder.on_card("run stop n=1 --device npu")).mentions("507035: vector core exception");
}

#[test]
fn what_a_card_lacks_is_named() {
    let folder = Folder::empty();
    folder.save("x.npy", &Tensor::vector(&[1.0f32]));
    let line = "op argsort x.npy --device npu";
    ends_with(1, folder.on_card(line).env("STAND_IN_SOC", "Ascend310P3")).mentions("the card is a `Ascend310P3`");
    ends_with(1, folder.on_card(line).env("STAND_IN_MEMORY", "100")).mentions("out of memory");
    ends_with(1, folder.with_own_cache(line).env("STAND_IN_REFUSE", "Sort32")).mentions("poisoned");
    ends_with(1, folder.on_card(line).env("ASC_CACHE_DIR", "x.npy/cache")).mentions("ASC_CACHE_DIR chooses another");
    folder.calls().assert_finalised();
    folder.write("cann/compiler/ccec_compiler/bin/bisheng", "");
    ends_with(1, folder.on_card(line).env("ASCEND_HOME_PATH", "cann")).mentions("has no `lib64/libascendcl.so`");
    folder.write("cann/lib64/libascendcl.so", "");
    ends_with(1, folder.on_card(line).env("ASCEND_HOME_PATH", "cann")).mentions("cannot load").mentions("set_env.sh");
    folder.write("empty.cpp", "");
    ends_with(0, &mut folder.program("c++", "-shared empty.cpp -o cann/lib64/libascendcl.so"));
    ends_with(1, folder.on_card(line).env("ASCEND_HOME_PATH", "cann")).mentions("undefined symbol: aclInit");
    folder.fails(2, "op argsort x.npy --device npu --hostile 1", "`--hostile` is for the simulator");
    folder.fails(2, "run k --cpp k.cpp --device npu", "`--cpp` is for the simulator");
}

#[test]
fn a_library_is_built_again_only_for_another_source_or_compiler() {
    let folder = Folder::with_crate("cached");
    let compilations = |command: &mut Command| {
        ends_with(0, command);
        folder.calls().count("bisheng")
    };
    let build = || folder.with_own_cache("build --emit lib --out-dir out");
    assert_eq!(compilations(&mut build()), 1);
    assert_eq!(folder.list("out"), ["libtop_scores.so", "top_scores.asc", "top_scores.cpp", "top_scores.h"]);
    std::fs::remove_dir_all(folder.path.join("out")).unwrap();
    assert_eq!((compilations(&mut build()), folder.list("out").len()), (0, 4));
    assert_eq!(compilations(build().env("STAND_IN_VERSION", "2")), 1);
    // This changes the launcher alone.
    folder.edit("src/lib.rs", "#[kernel(", "#[kernel(blocks = 2, ");
    folder.ok("build --emit launcher --out-dir out");
    assert_eq!(folder.list("out"), ["top_scores.asc", "top_scores.cpp", "top_scores.h"]);
    assert_eq!(compilations(&mut build()), 1);
    folder.write("user.c", "#include \"out/top_scores.h\"\ntop_scores_sizes sizes;");
    ends_with(0, &mut folder.program("c++", "-x c -std=c99 -pedantic -Werror -fsyntax-only user.c"));
}

#[test]
fn dumping_is_on_only_for_a_kernel_that_prints() {
    let folder = Folder::with_crate("dumping");
    folder.add_source("#[kernel] pub fn say() { println!(\"here\"); }");
    ends_with(0, &mut folder.with_own_cache("build --emit lib"));
    let mut lines = folder.calls().0;
    lines.sort();
    assert_eq!(lines.iter().map(|line| line.contains("-DASCENDC_DUMP=0")).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn eight_ranks_that_start_together_compile_once() {
    let folder = Folder::empty();
    folder.save("x.npy", &Tensor::vector(&[3.0f32, 3.0, -1.0]));
    let rank = || ends_with(0, &mut folder.with_own_cache("op unique-by-key x.npy --device npu")).stdout;
    let results = std::thread::scope(|scope| [0; 8].map(|_| scope.spawn(rank)).map(|rank| rank.join().unwrap()));
    assert_eq!(results, ["keys: float32 [2]\n[ 3. -1.]\n"; 8]);
    let calls = folder.calls();
    assert_eq!((calls.count("bisheng"), calls.count("launch")), (2, 16));
}

#[test]
fn the_compilers_errors_can_name_rust_lines() {
    let folder = Folder::with_crate("lines");
    folder.add_source(ONE);
    let refused = |options: &str| -> Said {
        let line = format!("build --emit lib --out-dir out{options}");
        ends_with(1, folder.with_own_cache(&line).env("STAND_IN_REFUSE", "Sort32"))
    };
    refused("").mentions("top_scores.cpp:");
    let line = 1 + folder.read("src/lib.rs").lines().position(|line| line.contains("sort_descending")).unwrap();
    refused(" --rust-lines").mentions(&format!("{}/src/lib.rs:{line}:", folder.path.display()));
    assert!(!folder.list("out").iter().any(|file| file.ends_with(".so")));
    ends_with(0, &mut folder.with_own_cache("build --emit lib --out-dir out --rust-lines"));
    let cpp = folder.read("out/one.cpp");
    let (physical, _) = cpp.split_once("#line").unwrap();
    assert!(physical.contains("__global__") && physical.contains("KERNEL_TASK_TYPE_DEFAULT"), "{cpp}");
}

#[test]
fn doctor_finds_the_compiler_and_the_card() {
    let folder = Folder::empty();
    let found = ends_with(0, &mut folder.on_card("doctor --json")).json();
    assert!(found["compiler"].as_str().unwrap().contains("(stand-in bisheng 1 "), "{found}");
    assert_eq!(found["card"], "Ascend910B3 with 6 vector cores");
    folder.calls().assert_finalised();
    let found = ends_with(0, folder.on_card("doctor --json").env("STAND_IN_FAIL_CALL", "3")).json();
    assert_eq!(found["card"], "missing: aclrtSetDevice failed with ACL error 507899: injected failure");
}

/// Builds the example's kernel with `cann`, has `compile` make `argsort_example`, and runs that.
fn check_cpp_example(cann: &Path, compile: impl FnOnce(&Folder, &Path)) {
    let (folder, workspace) = (Folder::empty(), Path::new(WORKSPACE));
    let mut build =
        folder.on_card("build -p dsl-examples --kernel argsort_rows --emit lib --out-dir . --manifest-path");
    ends_with(0, build.arg(workspace.join("Cargo.toml")).env("ASCEND_HOME_PATH", cann));
    compile(&folder, &workspace.join("dsl-examples/cmake"));
    let run = |status, numbers: &str| {
        let mut example = folder.program(folder.path.join("argsort_example"), numbers);
        ends_with(status, example.env("ASC_CACHE_DIR", Path::new(TEMPORARY).join("cache")))
    };
    assert_eq!(run(0, "0.5 3 -1 2").stdout, "1\n3\n0\n2\n");
    run(1, &["1"; 5000].join(" ")).mentions("cannot launch `argsort_rows`: it requires `cols <=");
}

#[test]
fn a_cpp_program_needs_only_the_header_and_the_library() {
    let cann = stand_in();
    check_cpp_example(&cann, |folder, example| {
        let mut compile = folder.program("c++", "-Wall -Werror -o argsort_example -I. -L. -Wl,-rpath,$ORIGIN");
        compile.arg(example.join("main.cpp")).arg("-I").arg(cann.join("include")).arg("-L").arg(cann.join("lib64"));
        ends_with(
            0,
            compile.args(["-largsort_rows", "-lascendcl", "-Xlinker", "-rpath", "-Xlinker"]).arg(cann.join("lib64")),
        );
    });
}

#[test]
#[ignore = "needs CMake and the vendor's headers, whose folder `.ci/full` puts in ACL_INCLUDE_DIR"]
fn the_launcher_and_the_cmake_example_build_with_the_vendors_headers() {
    let (cann, stand_in) = (Folder::empty(), stand_in());
    let include = PathBuf::from(std::env::var_os("ACL_INCLUDE_DIR").unwrap());
    for (name, target) in
        [("compiler", stand_in.join("compiler")), ("lib64", stand_in.join("lib64")), ("include", include)]
    {
        std::os::unix::fs::symlink(target, cann.path.join(name)).unwrap();
    }
    let with_barrier = Folder::with_crate("vendors-headers");
    with_barrier.add_source(MEET);
    ends_with(0, with_barrier.on_card("build --kernel meet --emit lib").env("ASCEND_HOME_PATH", &cann.path));
    check_cpp_example(&cann.path, |folder, example| {
        let mut configure = folder.program("cmake", "-B . -DKERNEL_DIR=. -S");
        ends_with(0, configure.arg(example).env("ASCEND_HOME_PATH", &cann.path));
        ends_with(0, &mut folder.program("cmake", "--build ."));
    });
}
