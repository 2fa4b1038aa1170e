//! Drives the host's C++ compiler, and caches what it builds.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use asc_cache::cache_dir;
use asc_cache::{CacheError, build_once, digest, publish};
use asc_ir::instruction::{AtomicMode, CmpMode, ReduceOrder, RoundMode, SelMode};
use asc_ir::{Dtype, Opcode};

use super::HostSource;

/// Why AscendC could not be built for the host.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// There is no C++ compiler.
    #[error("running C++ needs a host compiler, but `{0}` was not found; install g++ or clang++, or set CXX")]
    NoCompiler(String),
    /// The text uses names that our headers lack.
    #[error(
        "{place}: the simulator does not cover {names}; docs/simulator.md lists the AscendC that it does\n\n{output}"
    )]
    Unsupported {
        /// Where the first is used.
        place: String,
        /// The names, quoted.
        names: String,
        /// What the compiler said.
        output: String,
    },
    /// The file has no such function.
    #[error("{} defines no kernel `{kernel}`", file.display())]
    NoKernel {
        /// The file.
        file: PathBuf,
        /// The name that was asked for.
        kernel: String,
    },
    /// The compiler refused the text.
    #[error("the host C++ compiler failed:\n{0}")]
    Rejected(String),
    /// The cache could not be written.
    #[error(transparent)]
    Cache(#[from] CacheError),
    /// The source could not be read, or the compiler started.
    #[error("{}: {source}", path.display())]
    Io {
        /// Which.
        path: PathBuf,
        /// Why.
        source: std::io::Error,
    },
    /// The library could not be loaded.
    #[error("the compiled kernel could not be loaded: {0}")]
    Load(#[from] libloading::Error),
}

pub struct Built {
    pub library: PathBuf,
    pub source: PathBuf,
    pub warnings: String,
    pub syncs_cores: bool,
}

const HEADERS: [(&str, &str); 3] = [
    ("asc_host.h", include_str!("../../include/asc_host.h")),
    ("asc_tensors.h", include_str!("../../include/asc_tensors.h")),
    ("kernel_operator.h", include_str!("../../include/kernel_operator.h")),
];

/// A loop without effects must still loop, a product and sum must round twice, and a large frame must not reach past the
/// stack's guard page.
const FLAGS: &str = "-std=c++17 -O1 -fPIC -fvisibility=hidden -ffp-contract=off -fno-finite-loops -fno-strict-aliasing \
    -fstack-clash-protection -x c++";
/// Comparisons that are always true, and casts that wrap, are the author's to write, in Rust as in C++. Safe Rust can
/// run emitted text, so an index or a divisor that the emitter wrongly took for sound must trap.
const STRICT_FLAGS: &str = "-Wall -Wextra -Wnarrowing -Werror -Wno-unused-parameter -Wno-type-limits \
    -Wno-tautological-compare -Wno-overflow -fsanitize=bounds,integer-divide-by-zero -fsanitize-undefined-trap-on-error";

/// pyasc narrows in braces, which GCC warns of and Clang would refuse.
const LENIENT_FLAGS: &str = "-Wno-error=narrowing";

/// The C++ compiler: `$CXX`, or else `c++`.
pub fn host_compiler() -> Result<PathBuf, HostError> {
    let name = std::env::var_os("CXX").filter(|name| !name.is_empty()).unwrap_or("c++".into());
    which::which(&name).map_err(|_| HostError::NoCompiler(name.to_string_lossy().into_owned()))
}

fn failed(path: &Path) -> impl Fn(std::io::Error) -> HostError {
    move |source| HostError::Io { path: path.to_owned(), source }
}

/// The numbering that the headers share with the instruction table.
fn tables() -> String {
    fn names<T: std::fmt::Debug>(all: &[T]) -> Vec<String> {
        all.iter().map(|item| format!("{item:?}")).collect()
    }
    let prefixed = |prefix: &str, spellings: &[&str]| {
        spellings.iter().map(|spelling| format!("{prefix}{spelling}")).collect::<Vec<_>>()
    };
    let mut text =
        format!("#pragma once\nnamespace asc_host {{ constexpr uint64_t UB_BYTES = {}; }}\n", asc_ir::chip::UB_BYTES);
    for (namespace, name, variants) in [
        ("asc_host", "Dtype", names(&Dtype::ALL)),
        ("asc_host", "Opcode", names(Opcode::ALL)),
        ("asc_host", "AtomicMode", prefixed("", AtomicMode::SPELLINGS)),
        ("AscendC", "RoundMode", prefixed("CAST_", RoundMode::SPELLINGS)),
        ("AscendC", "CMPMODE", prefixed("", CmpMode::SPELLINGS)),
        ("AscendC", "SELMODE", prefixed("VSEL_", &[SelMode::SPELLINGS, &["TENSOR_SCALAR_MODE"]].concat())),
        ("AscendC", "ReduceOrder", prefixed("ORDER_", ReduceOrder::SPELLINGS)),
    ] {
        _ = writeln!(text, "namespace {namespace} {{ enum class {name} : uint32_t {{ {} }}; }}", variants.join(", "));
    }
    text
}

pub fn build(source: &HostSource<'_>, kernel: &str) -> Result<Built, HostError> {
    let cache = cache_dir().join("host");
    let tables = tables();
    let headers: Vec<_> = HEADERS.into_iter().chain([("asc_tables.h", &*tables)]).collect();
    let include =
        cache.join(format!("include-{}", digest(&headers.iter().map(|(_, text)| text.as_bytes()).collect::<Vec<_>>())));
    headers.iter().try_for_each(|(name, text)| publish(&include.join(name), text))?;
    let (path, strictness) = match *source {
        HostSource::Emitted(text) => {
            let path = cache.join(digest(&[text.as_bytes()])).join(format!("{kernel}.cpp"));
            publish(&path, text).map(|()| (path, STRICT_FLAGS))?
        }
        HostSource::File(path) => (
            std::path::absolute(path).and_then(|path| path.metadata().map(|_| path)).map_err(failed(path))?,
            LENIENT_FLAGS,
        ),
    };
    if kernel.is_empty() || !kernel.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return Err(HostError::NoKernel { file: path, kernel: kernel.to_owned() });
    }
    let entry = cache.join(format!("entry-{kernel}.cpp"));
    publish(&entry, &format!("#include \"asc_host.h\"\nASC_HOST_EXPORT({kernel})\n"))?;
    let compiler = host_compiler()?;
    let run = |arguments: &[&std::ffi::OsStr]| {
        let mut command = Command::new(&compiler);
        command
            .args(FLAGS.split(' '))
            .args(strictness.split_whitespace())
            .arg("-isystem")
            .arg(&include)
            .arg("-include")
            .arg(&path)
            .arg(&entry);
        let output = command.args(arguments).env("LC_ALL", "C").output().map_err(failed(&compiler))?;
        if output.status.success() { Ok(output) } else { Err(explain(&output, &path, &entry, kernel)) }
    };
    // The preprocessed text covers whatever the file includes, and `-dD` adds the compiler's version.
    let expanded = run(&["-E".as_ref(), "-dD".as_ref()])?.stdout;
    let library = cache.join(format!("{}.so", digest(&[&expanded, FLAGS.as_bytes(), strictness.as_bytes()])));
    let warnings = build_once(&library, |partial| {
        let output = run(&["-shared".as_ref(), "-o".as_ref(), partial.as_os_str()])?;
        Ok::<_, HostError>(String::from_utf8_lossy(&output.stderr).into_owned())
    })?;
    let mentions = |text: &str| text.matches("SyncAll").count();
    let syncs_cores =
        mentions(&String::from_utf8_lossy(&expanded)) > headers.iter().map(|(_, text)| mentions(text)).sum();
    Ok(Built { library, source: path, warnings, syncs_cores })
}

/// Picks out the names that the compiler did not know, in the words of both GCC and Clang.
fn explain(output: &Output, file: &Path, entry: &Path, kernel: &str) -> HostError {
    const UNKNOWN: [&str; 9] = [
        "was not declared",
        "has not been declared",
        "is not a member of",
        "has no member named",
        "does not name a",
        "undeclared identifier",
        "no member named",
        "no template named",
        "no type named",
    ];
    let output = String::from_utf8_lossy(&output.stderr).into_owned();
    let errors = output.lines().filter_map(|line| line.split_once(": error: "));
    let unknown = errors.filter(|(_, message)| UNKNOWN.iter().any(|phrase| message.contains(phrase))).filter_map(
        |(place, message)| {
            Some((place, message.split_once("member named").map_or(message, |(_, rest)| rest).split('\'').nth(1)?))
        },
    );
    let mut unknown: Vec<_> = unknown.collect();
    if unknown.first().is_some_and(|(place, name)| {
        name.ends_with(kernel) && (place.starts_with(&*entry.to_string_lossy()) || place.contains("asc_host.h"))
    }) {
        return HostError::NoKernel { file: file.to_owned(), kernel: kernel.to_owned() };
    }
    unknown.dedup_by_key(|(_, name)| *name);
    match unknown.first() {
        Some((place, _)) => {
            let names = unknown.iter().map(|(_, name)| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            HostError::Unsupported { place: (*place).to_owned(), names, output: output.clone() }
        }
        None => HostError::Rejected(output),
    }
}
