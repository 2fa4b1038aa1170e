//! Finds a CANN install, and drives its compiler. The command lines follow those of the vendor's own tools; none has
//! met a real compiler.

mod build;

use std::path::{Path, PathBuf};

pub use self::build::Built;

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
    /// A tool could not be started.
    #[error("{}: {source}", path.display())]
    Io {
        /// The tool or folder.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// A tool failed.
    #[error("{} failed on {input} ({status}):\n{output}", tool.display())]
    Failed {
        /// The tool.
        tool: PathBuf,
        /// What it was working on.
        input: String,
        /// How it ended.
        status: std::process::ExitStatus,
        /// What it said.
        output: String,
    },
    /// What a tool built could not be kept.
    #[error(transparent)]
    Cache(#[from] asc_cache::CacheError),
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
    compiler_version: std::sync::OnceLock<String>,
}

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
        let candidates = [&*host_folder(), "tools", "compiler", "ascendc_devkit"].map(|dir| root.join(dir));
        let tools = candidates
            .into_iter()
            .find(|dir| dir.join("ccec_compiler").is_dir())
            .ok_or_else(|| incomplete("`ccec_compiler` folder"))?;
        let compilers = ["bisheng", "ccec"].map(|name| tools.join("ccec_compiler/bin").join(name));
        let compiler =
            compilers.into_iter().find(|path| path.is_file()).ok_or_else(|| incomplete("`bisheng` or `ccec`"))?;
        Ok(Self { root, compiler, tools, compiler_version: Default::default() })
    }

    /// The toolkit's release, if the install records it.
    pub fn version(&self) -> Option<String> {
        let records = ["ascend_toolkit_install.info", "ascend_all_cann_install.info"];
        let folder = self.root.join(host_folder());
        let record = records.into_iter().find_map(|name| std::fs::read_to_string(folder.join(name)).ok())?;
        record.lines().find_map(|line| line.strip_prefix("version=")).map(|version| version.trim().to_owned())
    }

    /// `libascendcl`.
    pub(crate) fn runtime_library(&self) -> Result<PathBuf, CannError> {
        self.part(self.root.join("lib64/libascendcl.so"), "`lib64/libascendcl.so`")
    }

    fn part(&self, path: PathBuf, missing: &'static str) -> Result<PathBuf, CannError> {
        if path.is_file() { Ok(path) } else { Err(CannError::Incomplete { root: self.root.clone(), missing }) }
    }
}

fn host_folder() -> String {
    format!("{}-linux", std::env::consts::ARCH)
}
