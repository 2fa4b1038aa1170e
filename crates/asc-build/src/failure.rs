//! How a command fails, and the exit status that says whose fault it is.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use asc_ir::Diagnostics;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    /// The kernel, the data, a snapshot or the machine is at fault.
    Fault(String),
    /// The same, with source lines, whose paths are relative to this folder or one above it.
    Located(Diagnostics, PathBuf),
    /// A tool has already said why.
    Reported,
}

impl Failure {
    /// Says where the source of any diagnostics is.
    pub fn within(self, root: &Path) -> Self {
        match self {
            Self::Located(diagnostics, _) => Self::Located(diagnostics, root.to_owned()),
            other => other,
        }
    }

    pub fn report(self) -> ExitCode {
        const ERROR: &str = "\x1b[1;91merror\x1b[0m:";
        let (text, status) = match self {
            Self::Usage(message) => (format!("{ERROR} {message}\n"), 2),
            Self::Fault(message) => (format!("{ERROR} {message}\n"), 1),
            Self::Located(diagnostics, root) => (
                diagnostics
                    .0
                    .iter()
                    .map(|diagnostic| diagnostic.render(&root, true) + "\n")
                    .collect::<Vec<_>>()
                    .join("\n"),
                1,
            ),
            Self::Reported => (String::new(), 1),
        };
        _ = anstream::stderr().write_all(text.as_bytes());
        ExitCode::from(status)
    }
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Located(diagnostics, std::env::current_dir().unwrap_or_default())
    }
}

impl From<asc_runtime::Error> for Failure {
    fn from(error: asc_runtime::Error) -> Self {
        match error.diagnostics() {
            Some(diagnostics) => diagnostics.clone().into(),
            None if error.names_no_kernel() => Self::Usage(error.to_string()),
            None => Self::Fault(error.to_string()),
        }
    }
}

impl From<asc_ops::Error> for Failure {
    fn from(error: asc_ops::Error) -> Self {
        match error {
            asc_ops::Error::Launch(error) => error.into(),
            other => Self::Fault(other.to_string()),
        }
    }
}

impl From<asc_test::ReviewError> for Failure {
    fn from(error: asc_test::ReviewError) -> Self {
        match error {
            asc_test::ReviewError::Sample(error) => error.into(),
            other => Self::Fault(other.to_string()),
        }
    }
}

macro_rules! faults {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Fault(error.to_string())
            }
        }
    )*};
}

faults!(
    asc_ir::wire::DecodeError,
    asc_runtime::cann::CannError,
    asc_runtime::files::FileError,
    asc_test::WriteError,
    libloading::Error
);
