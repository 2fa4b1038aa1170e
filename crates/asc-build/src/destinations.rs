//! Refuses, before any work is done, an output that cannot be written or that would replace something that matters.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use asc_test::Destination;

use crate::failure::{Failure, Result};
use crate::output::shown;

/// The files that a command touches.
pub struct Files {
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Whether it writes to standard output, which may be a file too.
    pub prints: bool,
}

/// What all the names of one file have in common.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    #[cfg(unix)]
    Inode { device: u64, number: u64 },
    /// With links followed.
    Path(PathBuf),
}

impl Identity {
    /// A pipe or a device has none, since writing to it replaces nothing.
    fn of(path: &Path) -> Option<Self> {
        let path = asc_test::resolve(path).ok()?;
        match path.metadata() {
            Ok(found) if !found.is_file() => None,
            #[cfg(unix)]
            Ok(found) => {
                use std::os::unix::fs::MetadataExt;
                Some(Self::Inode { device: found.dev(), number: found.ino() })
            }
            _ => Some(Self::Path(path)),
        }
    }
}

impl Files {
    pub fn check(&self) -> Result {
        let described = |input: &PathBuf| Some((Identity::of(input)?, format!("the input {}", shown(input))));
        let mut taken: HashMap<_, _> = self.inputs.iter().filter_map(described).collect();
        let mut take = |path: &Path, name: String| match Identity::of(path)
            .and_then(|file| taken.insert(file, name.clone()))
        {
            Some(other) => Err(Failure::Usage(format!("{name} would replace {other}; choose another place for it"))),
            None => Ok(()),
        };
        if self.prints {
            take(Path::new("/dev/stdout"), "what is printed".into())?;
        }
        self.outputs.iter().try_for_each(|output| take(output, format!("the output {}", shown(output))))?;
        for output in &self.outputs {
            let Destination::File { path, .. } = Destination::tried(output)? else { continue };
            if let Some(other) = path.ancestors().skip(1).find_map(|above| taken.get(&Identity::Path(above.into()))) {
                return Err(Failure::Usage(format!("the output {} needs a folder in place of {other}", shown(output))));
            }
        }
        Ok(())
    }
}

/// The prerequisites of the rule with which a compiler says what it read.
pub fn prerequisites(make_rule: &str) -> Vec<PathBuf> {
    let rule = make_rule.replace("\\\n", " ").replace("\\ ", "\0");
    let files = rule.lines().next().and_then(|rule| rule.split_once(": ")).map_or("", |(_, files)| files);
    files.split(' ').filter(|file| !file.is_empty()).map(|file| file.replace('\0', " ").into()).collect()
}
