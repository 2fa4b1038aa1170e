//! Runs AscendC text: the host's C++ compiler builds it against our headers, which call the simulated core.

mod abi;
mod compile;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use asc_ir::{Dtype, Frame};

pub use self::compile::{HostError, cache_dir, host_compiler};
use crate::Executable;
use crate::core::Core;

/// What to compile.
pub enum HostSource<'a> {
    /// Text that our emitter wrote. Any warning is an error.
    Emitted(&'a str),
    /// A file that somebody else wrote.
    File(&'a Path),
}

/// A parameter of a C++ kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostParam {
    /// A number.
    Scalar(Dtype),
    /// A pointer to elements; `GM_ADDR` points to `u8`.
    Pointer(Dtype),
}

/// `(core, callback, one word for each argument, block index, block count)`.
type Entry = unsafe extern "C" fn(*mut c_void, abi::Perform, *const u64, i64, i64);
type Describe = unsafe extern "C" fn(*mut u32, usize) -> usize;

/// A kernel in AscendC, built for the host and loaded.
pub struct HostLibrary {
    entry: Entry,
    params: Vec<HostParam>,
    kernel: String,
    source: PathBuf,
    warnings: String,
    syncs_cores: bool,
    /// The files that calls have come from. A site is a position here and a line.
    files: RwLock<Vec<(usize, String)>>,
    _library: libloading::Library,
}

const LINE_BITS: u32 = 18;
const MAX_FILES: usize = 64;
/// Far more than the device has. Code that needs more still meets the stack's guard page.
const STACK_BYTES: usize = 3 << 19;

impl HostLibrary {
    /// Compiles `source`, or finds it in the cache, and loads the function `kernel`.
    ///
    /// # Safety
    /// The C++ runs in this process, and only its AscendC calls are checked. It must have no undefined behaviour, either
    /// as it is loaded or in any launch that is made of it.
    pub unsafe fn load(source: &HostSource<'_>, kernel: &str) -> Result<Self, HostError> {
        let built = compile::build(source, kernel)?;
        // SAFETY: the library was just built from our headers, which export these two functions with these types. The
        // caller vouches for its initialisers.
        let (library, entry, kinds) = unsafe {
            let library = libloading::Library::new(&built.library)?;
            let (entry, describe) =
                (*library.get::<Entry>("asc_host_run")?, *library.get::<Describe>("asc_host_describe")?);
            let mut kinds = vec![0; describe(std::ptr::null_mut(), 0)];
            describe(kinds.as_mut_ptr(), kinds.len());
            (library, entry, kinds)
        };
        let param = |kind: u32| {
            (if kind >= 256 { HostParam::Pointer } else { HostParam::Scalar })(Dtype::ALL[kind as usize % 256])
        };
        let params = kinds.into_iter().map(param).collect();
        let compile::Built { source, warnings, syncs_cores, .. } = built;
        Ok(Self {
            entry,
            params,
            kernel: kernel.to_owned(),
            source,
            warnings,
            syncs_cores,
            files: RwLock::default(),
            _library: library,
        })
    }

    /// The kernel's parameters.
    pub fn params(&self) -> &[HostParam] {
        &self.params
    }

    /// What the C++ compiler warned of.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// `address` identifies the file, so that its `name` is needed only the first time.
    fn site(&self, address: usize, name: impl FnOnce() -> String, line: u32) -> u32 {
        let known = self.files.read().ok().and_then(|files| files.iter().position(|&(other, _)| other == address));
        let file = known.or_else(|| {
            let mut files = self.files.write().ok().filter(|files| files.len() < MAX_FILES)?;
            files.push((address, name()));
            Some(files.len() - 1)
        });
        file.filter(|_| line >> LINE_BITS == 0).map_or(0, |file| (file as u32) << LINE_BITS | line)
    }
}

/// The name in `pipe.InitBuffer(name, …)` or `name = queue.AllocTensor<T>()`. C++ itself cannot tell us.
fn allocated_name(line: &str) -> Option<&str> {
    match line.split_once("InitBuffer(") {
        Some((_, arguments)) => arguments.split(',').next().map(str::trim),
        None => line.split_once('=')?.0.split_whitespace().next_back(),
    }
}

impl Executable for HostLibrary {
    fn run(&self, core: &mut Core<'_>) {
        let launch = core.launch;
        assert_eq!(launch.words.len(), self.params.len(), "a launch has one argument for each parameter");
        let word = |((param, tensor), &word): ((&HostParam, &crate::memory::GlobalTensor<'_>), &u64)| match param {
            HostParam::Pointer(_) => tensor.data.expose_provenance() as u64,
            HostParam::Scalar(_) => word,
        };
        let words: Vec<u64> = self.params.iter().zip(launch.tensors).zip(launch.words).map(word).collect();
        let (block, mut context) = (core.block, abi::Context { core, library: self });
        // SAFETY: there is a word for each parameter, `perform` is given back the context that it expects, and
        // whoever loaded the code has vouched for it.
        unsafe {
            (self.entry)((&raw mut context).cast(), abi::perform, words.as_ptr(), block.into(), launch.blocks.into())
        }
    }

    fn name(&self) -> &str {
        &self.kernel
    }

    fn trace(&self, site: u32) -> Vec<Frame> {
        let (file, line) = ((site >> LINE_BITS) as usize, site & ((1 << LINE_BITS) - 1));
        let file = self
            .files
            .read()
            .ok()
            .and_then(|files| Some(files.get(file)?.1.clone()))
            .unwrap_or_else(|| self.source.display().to_string());
        let frame =
            Frame { file: file.into(), line, column: 0, function: self.kernel.clone().into(), in_library: false };
        if line == 0 { Vec::new() } else { vec![frame] }
    }

    fn buffer_name(&self, site: u32) -> String {
        let named = self.trace(site).first().and_then(|frame| {
            let text = std::fs::read_to_string(&*frame.file).ok()?;
            allocated_name(text.lines().nth(frame.line as usize - 1)?).map(str::to_owned)
        });
        named.unwrap_or_else(|| format!("buffer of line {}", site & ((1 << LINE_BITS) - 1)))
    }

    fn ub_bytes(&self) -> u64 {
        asc_ir::chip::UB_BYTES
    }

    fn syncs_cores(&self) -> bool {
        self.syncs_cores
    }

    fn stack_bytes(&self) -> usize {
        STACK_BYTES
    }
}
