//! `new`: a crate that builds, tests and reviews its kernels from the start.

use std::path::{Path, PathBuf};

use asc_test::Staging;
use serde_json::json;

use crate::failure::{Failure, Result};
use crate::output::Console;

/// The crate's kernel, compiled into this program too, so that its snapshots can be written without running cargo.
#[path = "../../templates/lib.rs"]
#[allow(unreachable_pub, reason = "it is a crate's root elsewhere")]
mod template;

const FILES: [(&str, &str); 6] = [
    ("Cargo.toml", include_str!("../../templates/manifest.toml")),
    ("src/lib.rs", include_str!("../../templates/lib.rs")),
    ("tests/kernels.rs", include_str!("../../templates/kernels.rs.in")),
    (".github/workflows/ci.yml", include_str!("../../templates/ci.yml")),
    (".gitignore", "/target\n*.snap.new\n"),
    (".gitattributes", "*.snap text eol=lf\n"),
];

/// Names that the crate could not be used under.
const RESERVED: &str = "alloc as asc_kernel asc_runtime asc_test async await box break const continue core crate do dyn else enum extern \
    false fn for gen if impl in let loop macro match mod move mut proc_macro pub ref return self static std struct super test trait true \
    try type unsafe use where while yield";

pub fn new(dir: &Path, console: Console) -> Result {
    let whole = std::path::absolute(dir).map_err(|error| Failure::Usage(format!("`{}`: {error}", dir.display())))?;
    let name = package_name(&whole)
        .ok_or_else(|| Failure::Usage(format!("`{}` does not end in a name that a crate can have", dir.display())))?;
    if whole.exists()
        && !std::fs::read_dir(&whole)
            .is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")))
    {
        return Err(Failure::Fault(format!("{} already exists and is not an empty folder", dir.display())));
    }
    let source = Source::of_this_program();
    if let Source::Path(crates) = &source
        && !crates.join("asc-kernel").is_dir()
    {
        let remedy = "install it again from where they are now, or with `cargo install --git`";
        let lost = format!("the libraries that `asc-build` was built with are no longer in {}", crates.display());
        return Err(Failure::Fault(format!("{lost}; {remedy}")));
    }
    let mut staging = Staging::default();
    for (path, text) in FILES {
        let text = text.replace("@package@", &name).replace("@crate@", &name.replace('-', "_"));
        let text = text.replace("@install@", &source.install_arguments());
        let text = ["asc-kernel", "asc-runtime", "asc-test"]
            .iter()
            .fold(text, |text, library| text.replace(&format!("@{library}@"), &source.dependency(library)));
        staging.add_bytes(&whole.join(path), text.as_bytes())?;
    }
    // The versions that this program was tested with are already downloaded, too.
    if let Source::Path(crates) = &source
        && let Ok(lock) = std::fs::read(crates.with_file_name("Cargo.lock"))
    {
        staging.add_bytes(&whole.join("Cargo.lock"), &lock)?;
    }
    let kernel = asc_codegen::compile(template::top_scores().definition().build())?;
    asc_test::Review::new(&[kernel], &whole)?.accept_with(staging)?;
    console.status(
        "Created",
        format!("`{name}` in {}; try `cargo test` and `asc-build run top_scores` there", dir.display()),
    );
    if let Some(repository) = whole.ancestors().skip(1).find(|outer| outer.join(".git").exists()) {
        let advice = "move its workflow there, and set the crate's folder as the steps' working directory";
        console
            .status("Note", format!("GitHub reads workflows only from the top of {}; {advice}", repository.display()));
    }
    if let Source::Path(crates) = &source {
        let advice = "its workflow needs them, and `asc-build`, from a git URL instead";
        console.status("Note", format!("it takes its libraries from {}; {advice}", crates.display()));
    }
    console.report(json!({ "package": name, "dir": whole.to_string_lossy() }))
}

/// The folder's name, with whatever cargo would refuse turned into dashes.
fn package_name(dir: &Path) -> Option<String> {
    let words = dir.file_name()?.to_string_lossy().to_lowercase();
    let words: Vec<_> = words
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("-");
    let is_usable = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !RESERVED.split_whitespace().any(|word| word == name.replace('-', "_"));
    Some(if is_usable { name } else { ["kernels"].into_iter().chain(words).collect::<Vec<_>>().join("-") })
}

/// Where this program's own source came from, and so where a new crate gets its libraries.
enum Source {
    Git {
        url: String,
        revision: String,
    },
    Registry,
    /// The folder that holds the crates.
    Path(PathBuf),
}

impl Source {
    fn of_this_program() -> Self {
        // `cargo install` lists what it installed, and from where, beside the `bin` folder.
        let record = std::env::current_exe()
            .ok()
            .and_then(|program| std::fs::read_to_string(program.parent()?.with_file_name(".crates.toml")).ok());
        let origin = record.as_deref().and_then(|record| {
            record.lines().find_map(|line| line.strip_prefix("\"asc-build ")?.split_once(" (")?.1.split_once(")\""))
        });
        match origin.and_then(|(origin, _)| origin.split_once('+')) {
            Some(("git", location)) => {
                let (url, revision) = location.split_once('#').unwrap_or((location, "HEAD"));
                Self::Git { url: url.split('?').next().unwrap_or(url).to_owned(), revision: revision.to_owned() }
            }
            Some(("registry" | "sparse", _)) => Self::Registry,
            // Only an unpacked package has its version in its folder's name, and it has no libraries beside it.
            _ if env!("CARGO_MANIFEST_DIR").ends_with(env!("CARGO_PKG_VERSION")) => Self::Registry,
            _ => Self::Path(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").components().collect()),
        }
    }

    /// What follows `cargo install` in a shell to get this program again.
    fn install_arguments(&self) -> String {
        let word = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        match self {
            Self::Git { url, revision } => format!("--git {} --rev {} asc-build", word(url), word(revision)),
            Self::Registry => format!("asc-build --version {}", env!("CARGO_PKG_VERSION")),
            Self::Path(crates) => format!("--path {}", word(&crates.join("asc-build").to_string_lossy())),
        }
    }

    /// JSON's strings are TOML's too.
    fn dependency(&self, library: &str) -> String {
        match self {
            Self::Git { url, revision } => format!("{{ git = {}, rev = {} }}", json!(url), json!(revision)),
            Self::Registry => json!(format!("={}", env!("CARGO_PKG_VERSION"))).to_string(),
            Self::Path(crates) => format!("{{ path = {} }}", json!(crates.join(library).to_string_lossy())),
        }
    }
}
