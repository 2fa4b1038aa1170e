//! Ctrl-C, a full disk and a closed pipe; and what a terminal shows meanwhile.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use asc_runtime::Tensor;

use crate::{ASC_BUILD, Folder, ends_with};

impl Folder {
    fn with_numbers() -> Self {
        let folder = Self::empty();
        folder.save("x.npy", &Tensor::vector(&(0..1000).rev().collect::<Vec<i32>>()));
        folder
    }

    /// The command as a shell's foreground job, with a process group of its own. `signals` is an option of `env`.
    fn job(&self, signals: &str, line: &str) -> Command {
        let mut command = self.process("env", signals);
        command.arg(ASC_BUILD).args(line.split(' ')).process_group(0);
        command
    }

    /// The files and folders at any depth that `find` takes for these conditions.
    fn find(&self, conditions: &str) -> String {
        ends_with(0, &mut self.program("find", &format!(". -ignore_readdir_race {conditions}"))).stdout
    }

    fn wait_for(&self, job: &mut Child, conditions: &str) {
        // `find` fails if a file goes while it looks, and the job is still at work.
        while self.program("find", &format!(". {conditions}")).output().unwrap().stdout.is_empty() {
            assert_eq!(job.try_wait().unwrap(), None, "it ended before there was {conditions}");
        }
    }

    /// A sort that has written its results aside, and waits for somebody to read its trace.
    fn stalled_sort(&self, signals: &str) -> Child {
        ends_with(0, &mut self.program("mkfifo", "trace.json"));
        let mut job =
            self.job(signals, "op sort x.npy -o out --trace trace.json").stderr(Stdio::null()).spawn().unwrap();
        self.wait_for(&mut job, "-name partial");
        job
    }
}

fn send(signal: i32, job: &Child) {
    // SAFETY: the call takes no pointer, and the group is that of our own child, which has not been waited for.
    assert_eq!(unsafe { libc::killpg(job.id() as i32, signal) }, 0);
}

#[test]
fn a_signal_leaves_the_old_results_and_nothing_else() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let folder = Folder::with_numbers();
        folder.write("out/values.npy", "old");
        let mut job = folder.stalled_sort("--default-signal");
        send(signal, &job);
        assert_eq!(job.wait().unwrap().signal(), Some(signal));
        assert_eq!((folder.list("out"), &*folder.read("out/values.npy")), (vec!["values.npy".into()], "old"));
    }
}

#[test]
fn an_ignored_signal_stays_ignored_and_a_pipe_takes_a_trace() {
    let folder = Folder::with_numbers();
    let mut job = folder.stalled_sort("--ignore-signal=HUP");
    send(libc::SIGHUP, &job);
    let mut reader = folder.program("cat", "trace.json");
    assert!(ends_with(0, reader.timeout(std::time::Duration::from_secs(600))).json()["traceEvents"].is_array());
    assert!(job.wait().unwrap().success());
    assert_eq!(folder.list("out"), ["indices.npy", "values.npy"]);
}

#[test]
fn ctrl_c_in_the_vendors_compiler_leaves_a_sound_cache() {
    let (folder, cann) = (Folder::with_crate("interrupted"), crate::cann::install(&["ccec", "ld.lld"]));
    let build = || {
        let mut command = folder.job("--default-signal", "build --emit obj --out-dir out");
        command.env("ASCEND_HOME_PATH", &cann.path).env("ASC_CACHE_DIR", "cache");
        command
    };
    // The stand-in waits there for a second compiler, which never comes.
    std::fs::create_dir(folder.path.join("meeting")).unwrap();
    let mut job = build().env("MEETING", "meeting").spawn().unwrap();
    folder.wait_for(&mut job, "-path ./meeting/*");
    assert_ne!(folder.find("-name .asc-partial*"), "");
    send(libc::SIGINT, &job);
    assert!(!job.wait().unwrap().success());
    assert_eq!(folder.find("-name .asc-partial* -o -name *.o"), "");
    ends_with(0, &mut build().into());
    assert!(folder.read("out/top_scores.o").contains("ld.lld"));
}

/// Room for this many blocks of 512 bytes in each file. A write beyond that fails as on a full disk.
fn room(blocks: u32) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}")
}

#[test]
fn a_full_disk_leaves_the_old_results_and_nothing_else() {
    let folder = Folder::with_numbers();
    folder.write("out/values.npy", "old");
    // The values fit, and the indices do not.
    ends_with(1, &mut folder.in_shell(&room(12), "op sort x.npy -o out")).mentions("cannot write out/indices.npy");
    assert_eq!((folder.list("out"), &*folder.read("out/values.npy")), (vec!["values.npy".into()], "old"));
    ends_with(1, &mut folder.in_shell(&room(4), "new fresh")).mentions("cannot write");
    assert_eq!(folder.list("."), ["out", "x.npy"]);
    ends_with(1, &mut folder.in_shell("exec > /dev/full", "op sort x.npy")).mentions("No space left");
}

#[test]
fn a_full_disk_leaves_a_sound_cache() {
    let folder = Folder::with_crate("cramped");
    folder.add_source(crate::ONE);
    folder.ok("run one");
    let run = |setup: &str| folder.in_shell(&format!("{setup}; export ASC_CACHE_DIR=cache"), "run one --via cpp");
    // First a header does not fit, and then the compiler's output.
    folder.write("c++", format!("#!/bin/sh\n{}; exec c++ \"$@\"", room(4)));
    for (setup, words) in [(&*room(16), "to the cache"), ("chmod +x c++; export CXX=./c++", "C++ compiler failed")] {
        ends_with(1, &mut run(setup)).mentions(words);
        assert_eq!(folder.find("-name .asc-partial* -o -name *.so"), "");
    }
    assert_eq!(ends_with(0, &mut run("true")).stdout, "y: uint32 [1]\n[1]\n");
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let folder = Folder::with_crate("unheard");
    folder.add_source(r#"#[kernel(blocks = 1)] pub fn talk(#[shape(1)] y: Output<u32>) { print!("hi"); y[0] = 7; }"#);
    folder.ok("run talk").mentions("hi");
    for line in ["run talk", "run talk -o out --json --profile", "snapshot --accept", "completions bash", "doctor"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.process(ASC_BUILD, line);
        assert!(command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap().success(), "{line}");
    }
    assert_eq!(folder.load("out/y.npy"), Tensor::vector(&[7u32]));
}

#[test]
fn a_launch_makes_do_with_the_threads_that_it_gets() {
    let (folder, numbers) = (Folder::empty(), (0..50_000).collect::<Vec<i32>>());
    folder.save("x.npy", &Tensor::vector(&numbers.iter().rev().copied().collect::<Vec<_>>()));
    // There is room for the stacks of only a few.
    let cramped = "ulimit -v 4000000; export RUST_MIN_STACK=1000000000";
    ends_with(0, &mut folder.in_shell(cramped, "op sort x.npy --threads 16 -o out"));
    assert_eq!(folder.load("out/values.npy"), Tensor::vector(&numbers));
}

#[test]
fn a_link_is_written_through() {
    let folder = Folder::with_numbers();
    folder.write("kept/indices.npy", "old");
    std::os::unix::fs::symlink("kept/indices.npy", folder.path.join("indices.npy")).unwrap();
    folder.ok("op argsort x.npy -o .");
    assert_eq!(folder.load("kept/indices.npy").shape(), [1000]);
}

#[test]
fn a_terminal_shows_a_launch_moving_until_ctrl_c() {
    let folder = Folder::with_crate("endless");
    folder.add_source("#[kernel] pub fn meet(n: u64) { for _ in 0..n { sync_all(); } }");
    assert!(!folder.ok("run meet n=5000").stderr.contains("Simulating"));
    // `script` gives the command a terminal. The launch ends only when its fuel does.
    let mut command = folder.process("env", "--default-signal script --quiet --return /dev/null --command");
    command.arg(format!("exec \"$ASC_BUILD\" run meet n={}", u64::MAX)).env("ASC_BUILD", ASC_BUILD);
    let mut terminal = command.env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut drawn = BufReader::new(terminal.stdout.take().unwrap()).split(b'\r').map(Result::unwrap);
    let mut stages = BTreeSet::new();
    while stages.len() < 3 {
        let line = String::from_utf8(drawn.next().expect("the launch ended unseen")).unwrap();
        stages.extend(line.split_once("`meet`, stage ").map(|(_, stage)| stage.trim().to_owned()));
    }
    terminal.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    drawn.for_each(drop);
    assert_eq!(terminal.wait().unwrap().code(), Some(128 + libc::SIGINT));
}
