//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::failure::{Failure, Result};

#[derive(Clone, Copy)]
pub struct Console {
    /// Whether standard output is one JSON object.
    pub json: bool,
}

impl Console {
    /// A line of progress, in cargo's style.
    pub fn status(self, verb: &str, detail: impl Display) {
        _ = writeln!(anstream::stderr(), "\x1b[1;92m{verb:>12}\x1b[0m {detail}");
    }

    /// What a tool said although it succeeded.
    pub fn pass_on(self, text: &str) {
        _ = std::io::stderr().write_all(text.as_bytes());
    }

    /// A reader that has seen enough and closed the pipe is no fault.
    pub fn print(self, text: impl Display) -> Result {
        match writeln!(std::io::stdout(), "{text}") {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::Fault(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Prints `report` if JSON was asked for.
    pub fn report(self, report: serde_json::Value) -> Result {
        if self.json { self.print(report) } else { Ok(()) }
    }
}

/// A path as the user would type it.
pub fn shown(path: &Path) -> impl Display {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display()
}
