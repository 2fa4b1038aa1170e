//! Stands in for CANN in tests. Built as a shared library it is `libascendcl`; `cann/` holds the compiler.
//!
//! It is as unforgiving as a card: addresses mean nothing on the host, fresh memory holds junk, a launch runs only when
//! its stream is waited for, a stream goes on after a fault, two barrier kernels that may overlap hang, and a call needs
//! the right context.
//!
//! | Variable | Effect |
//! |---|---|
//! | `STAND_IN_LOG` | a file that gets a line for each call and each compilation |
//! | `STAND_IN_FAIL_CALL` | the call with this number, from 1, or the first of this name, fails |
//! | `STAND_IN_SOC`, `STAND_IN_MEMORY` | the chip's name, and how many bytes it has |
//! | `STAND_IN_HOSTILE` | a seed that varies what the hardware leaves unspecified |
//! | `STAND_IN_REFUSE`, `STAND_IN_VERSION` | a name that the compiler refuses, and its version |
//! | `STAND_IN_RELEASE` | the release that the compiler belongs to, as in 90100000 for 9.1.0; by default 8.5.0 |

mod acl;
mod card;
mod streams;

use std::path::{Path, PathBuf};

pub use crate::card::{CORES, LAUNCH_MICROSECONDS};

/// Lays out an install below `folder`, unless it is there, and gives its root.
pub fn install(folder: &Path) -> PathBuf {
    let root = folder.join("stand-in cann");
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("cann");
    // Cargo puts the library beside the tests that depend on it.
    let library = std::env::current_exe().unwrap().with_file_name("libcann_stand_in.so");
    std::fs::create_dir_all(root.join("lib64")).unwrap();
    for (link, target) in [
        ("compiler", sources.join("compiler")),
        ("include", sources.join("include")),
        ("lib64/libascendcl.so", library),
    ] {
        // A link is made aside and moved into place, since other tests may be using the one that is there.
        let fresh = root.join(format!("{link}.{}.{:?}", std::process::id(), std::thread::current().id()));
        std::os::unix::fs::symlink(target, &fresh).and_then(|()| std::fs::rename(fresh, root.join(link))).unwrap();
    }
    root
}

/// The lines of a log.
pub struct Log(pub Vec<String>);

impl Log {
    /// Reads the file, and empties it.
    pub fn take(path: &Path) -> Self {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        std::fs::write(path, "").unwrap();
        Self(text.lines().map(str::to_owned).collect())
    }

    /// How many lines start with these words.
    pub fn count(&self, start: &str) -> usize {
        self.0.iter().filter(|line| line.starts_with(start)).count()
    }

    /// Panics unless all that was made has been given back, and nothing of the process was taken down.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.assert_all_ended(&MADE_AND_ENDED);
        assert_eq!(self.count("aclrtResetDevice") + self.count("aclFinalize"), 0);
    }

    /// Panics unless all that was made has been given back, and then the runtime was taken down.
    #[track_caller]
    pub fn assert_finalised(&self) {
        self.assert_all_ended(&MADE_AND_ENDED);
        self.assert_all_ended(&[("aclrtSetDevice", "aclrtResetDevice"), ("aclInit", "aclFinalize")]);
        assert!(self.count("aclInit ok") == 0 || self.0.last().is_some_and(|line| line.starts_with("aclFinalize")));
    }

    #[track_caller]
    fn assert_all_ended(&self, pairs: &[(&str, &str)]) {
        for (make, end) in pairs {
            let ended = self.count(&format!("{end} ok")) + self.count(&format!("{end} injected"));
            assert!(self.count(&format!("{make} ok")) <= ended, "no {end} in {:#?}", self.0);
        }
    }
}

const MADE_AND_ENDED: [(&str, &str); 3] = [
    ("aclrtMalloc", "aclrtFree"),
    ("aclrtCreateStream", "aclrtDestroyStream"),
    ("aclrtCreateEvent", "aclrtDestroyEvent"),
];
