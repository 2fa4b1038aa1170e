//! Finds a CANN install, and drives its compiler. The command lines follow those of the vendor's own tools; none has
//! met a real compiler.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Why CANN could not do its part.
#[derive(Debug, thiserror::Error)]
pub enum CannError {
    /// There is no install.
    #[error("CANN was not found; install the toolkit and run its `set_env.sh`, which sets ASCEND_HOME_PATH")]
    NotFound,
    /// The install lacks a part.
    #[error("CANN at {} has no {missing}; check that ASCEND_HOME_PATH names a whole toolkit", root.display())]
    Incomplete {
        /// The install.
        root: PathBuf,
        /// What was looked for.
        missing: &'static str,
    },
    /// A tool could not be started, or left nothing behind.
    #[error("{}: {source}", path.display())]
    Io {
        /// The tool or file.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// A tool failed.
    #[error("{} failed on {} ({status}):\n{output}", tool.display(), input.display())]
    Failed {
        /// The tool.
        tool: PathBuf,
        /// What it was working on.
        input: PathBuf,
        /// How it ended.
        status: std::process::ExitStatus,
        /// What it said.
        output: String,
    },
}

/// A CANN toolkit.
#[derive(Clone, Debug)]
pub struct Cann {
    /// Its root.
    pub root: PathBuf,
    /// `bisheng`, or its older name `ccec`.
    pub compiler: PathBuf,
    /// The folder that holds `ccec_compiler`.
    tools: PathBuf,
}

/// What is built for the device.
pub struct Object {
    /// The linked ELF file.
    pub bytes: Vec<u8>,
    /// What the tools said on the way.
    pub warnings: String,
}

/// Auto-sync stays on, as in the vendor's builds, because its headers read `GatherMask`'s count with no flag of their
/// own. Dumping is off, because it needs a buffer that only the vendor's launch code passes.
const DEVICE_FLAGS: &str = "-O3 -std=c++17 --cce-aicore-arch=dav-c220-vec --cce-aicore-only --cce-auto-sync \
    --cce-disable-kernel-global-attr-check \
    -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000 \
    -mllvm -cce-aicore-dcci-insert-for-scalar=false -DASCENDC_DUMP=0 -D__NPU_TILING__ -DTILING_KEY_VAR=0";

/// Below the tools' folder. Releases differ in which of them exist.
const INCLUDE_DIRS: &str = "tikcpp/tikcfw tikcpp/tikcfw/impl tikcpp/tikcfw/interface asc asc/include asc/include/basic_api \
    asc/include/adv_api asc/include/c_api asc/include/simt_api asc/include/utils asc/impl/basic_api asc/impl/adv_api \
    asc/impl/c_api asc/impl/simt_api asc/impl/utils";

impl Cann {
    /// The install that the environment names, or else one in a default place.
    pub fn find() -> Result<Self, CannError> {
        let named = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"]
            .into_iter()
            .filter_map(std::env::var_os)
            .find(|root| !root.is_empty());
        let defaults = ["/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"].map(PathBuf::from);
        Self::at(
            &named
                .map(PathBuf::from)
                .or_else(|| defaults.into_iter().find(|root| root.is_dir()))
                .ok_or(CannError::NotFound)?,
        )
    }

    /// The install at `root`.
    pub fn at(root: &Path) -> Result<Self, CannError> {
        let root = std::path::absolute(root).map_err(|source| CannError::Io { path: root.to_owned(), source })?;
        let incomplete = |missing| CannError::Incomplete { root: root.clone(), missing };
        let candidates = [&*format!("{}-linux", std::env::consts::ARCH), "tools", "compiler", "ascendc_devkit"]
            .map(|dir| root.join(dir));
        let tools = candidates
            .into_iter()
            .find(|dir| dir.join("ccec_compiler").is_dir())
            .ok_or_else(|| incomplete("`ccec_compiler` folder"))?;
        let compilers = ["bisheng", "ccec"].map(|name| tools.join("ccec_compiler/bin").join(name));
        let compiler =
            compilers.into_iter().find(|path| path.is_file()).ok_or_else(|| incomplete("`bisheng` or `ccec`"))?;
        Ok(Self { root, compiler, tools })
    }

    /// Compiles and links one kernel's C++ for a vector core.
    pub fn build_object(&self, source: &Path) -> Result<Object, CannError> {
        let failed = |path: &Path| {
            let path = path.to_owned();
            move |source| CannError::Io { path, source }
        };
        // A distribution's linker does not know the target.
        let linker = self.compiler.with_file_name("ld.lld");
        if !linker.is_file() {
            return Err(CannError::Incomplete { root: self.root.clone(), missing: "`ld.lld` beside its compiler" });
        }
        let (source, scratch) = (
            std::path::absolute(source).map_err(failed(source))?,
            tempfile::tempdir().map_err(failed(&std::env::temp_dir()))?,
        );
        let (compiled, linked) = (scratch.path().join("compiled.o"), scratch.path().join("linked.o"));
        let mut compile = Command::new(&self.compiler);
        compile
            .args(["-c", "-x", "cce"])
            .arg(&source)
            .arg("-o")
            .arg(&compiled)
            .args(DEVICE_FLAGS.split_whitespace())
            .args(self.includes());
        let mut link = Command::new(linker);
        link.args(["-m", "aicorelinux", "-Ttext=0"]).arg(&compiled).args(["-static", "-o"]).arg(&linked);
        let warnings = run(&mut compile, &source)? + &run(&mut link, &source)?;
        Ok(Object { bytes: std::fs::read(&linked).map_err(failed(&linked))?, warnings })
    }

    fn includes(&self) -> Vec<OsString> {
        let versions = ["version/asc_devkit_version.h", "version/cann_version.h", "ascendc/asc_devkit_version.h"]
            .map(|name| self.root.join("include").join(name));
        let version = versions.into_iter().find(|header| header.is_file()).map(|header| ("-include", header));
        let bases = [self.tools.clone(), self.root.join("compiler")];
        let base =
            bases.iter().find(|base| base.join("tikcpp").is_dir() || base.join("asc").is_dir()).unwrap_or(&self.tools);
        let dirs =
            INCLUDE_DIRS.split_whitespace().map(|dir| base.join(dir)).filter(|dir| dir.is_dir()).map(|dir| ("-I", dir));
        version.into_iter().chain(dirs).flat_map(|(flag, path)| [flag.into(), path.into()]).collect()
    }
}

/// Gives what the tool said.
fn run(command: &mut Command, input: &Path) -> Result<String, CannError> {
    let tool = PathBuf::from(command.get_program());
    let result = command.output().map_err(|source| CannError::Io { path: tool.clone(), source })?;
    let output = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
    if result.status.success() {
        Ok(output)
    } else {
        Err(CannError::Failed { tool, input: input.to_owned(), status: result.status, output })
    }
}
