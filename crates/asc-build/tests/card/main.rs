//! The card from Rust and from C, against the stand-ins for CANN.
#![cfg(target_os = "linux")]

mod barriers;
mod faults;
mod launcher;
mod lines;
mod runtime;
mod types;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use asc_kernel::prelude::*;
use cann_stand_in::Log;

/// The stand-in runtime belongs to the process, so tests take turns at it.
struct Turn {
    log: MutexGuard<'static, PathBuf>,
    /// Never unloaded, like the real one.
    runtime: ManuallyDrop<libloading::Library>,
}

/// How many bytes the cards have.
const MEMORY: usize = 1 << 20;

impl Turn {
    /// Every test starts with this.
    fn take() -> Self {
        static LOG: LazyLock<Mutex<PathBuf>> = LazyLock::new(|| {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
            let log = folder.join(format!("card-{}.log", std::process::id()));
            // SAFETY: every other test is waiting for this to finish.
            unsafe {
                std::env::set_var("ASCEND_HOME_PATH", cann_stand_in::install(folder));
                std::env::set_var("ASC_CACHE_DIR", folder.join("cache"));
                std::env::set_var("STAND_IN_LOG", &log);
                std::env::set_var("STAND_IN_MEMORY", MEMORY.to_string());
            }
            Mutex::new(log)
        });
        let log = LOG.lock().unwrap_or_else(PoisonError::into_inner);
        let path = asc_runtime::cann::Cann::find().unwrap().root.join("lib64/libascendcl.so");
        // SAFETY: it is the stand-in.
        Self { log, runtime: ManuallyDrop::new(unsafe { libloading::Library::new(path) }.unwrap()) }
    }

    /// Has kernels built for this release of CANN until the turn ends.
    fn with_release(self, release: &str) -> Self {
        // SAFETY: every other test is waiting for its turn.
        unsafe { std::env::set_var("STAND_IN_RELEASE", release) };
        self
    }

    /// The calls since the last look.
    fn calls(&self) -> Log {
        Log::take(&self.log)
    }

    /// Calls the runtime as another part of the program would. All of its parameters are passed in integer registers.
    #[track_caller]
    fn call(&self, name: &str, args: &[usize]) {
        let word = |position: usize| args.get(position).copied().unwrap_or(0);
        // SAFETY: the tests pass what each function takes.
        let code = unsafe {
            let function = self.runtime.get::<unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32>(name);
            function.unwrap()(word(0), word(1), word(2), word(3), word(4))
        };
        assert!(code == 0 || name == "aclInit", "{name} gives {code}");
    }

    /// [`Self::call`] for a function whose first parameter takes its result.
    #[track_caller]
    fn make(&self, name: &str, args: &[usize]) -> usize {
        let mut made = 0usize;
        self.call(name, &[&[(&raw mut made).expose_provenance()], args].concat());
        made
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // SAFETY: every other test is waiting for its turn.
        unsafe { std::env::remove_var("STAND_IN_RELEASE") };
        _ = std::fs::remove_file(&*self.log);
    }
}

/// Each block takes the number of the one after it, by way of a workspace.
#[kernel(blocks = n)]
fn rotate(
    #[shape(n)] x: Input<i32>,
    #[shape(n)] passed: Workspace<i32>,
    #[shape(n)] y: Output<i32>,
    n: usize,
    add: i32,
) {
    require!(add != 13);
    let block = block_index();
    passed[block..].store(Tile::load(x.slice(block, 1), 8) + add);
    sync_all();
    y[block..].store(Tile::load(passed.slice((block + 1) % n, 1), 8));
}
