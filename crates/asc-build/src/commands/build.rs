//! `check` and `build`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use asc_codegen::GENERATED_BY;
use asc_ir::{Diagnostics, Kernel};
use asc_runtime::cann::{Cann, CannError};
use asc_test::Staging;
use rayon::prelude::*;
use serde_json::json;

use crate::cli::{BuildArgs, Emit, PackageArgs};
use crate::destinations::Files;
use crate::failure::{Failure, Result};
use crate::output::{Console, shown};
use crate::package::Package;
use crate::progress::{self, Stage};
use crate::stored;

pub fn check(args: &PackageArgs, console: Console) -> Result {
    let mut package = Package::load(args)?;
    let kernels = package.compile()?;
    console.status("Checked", format!("{} in `{}`", counted(kernels.len()), package.name));
    console.report(json!({ "kernels": kernels.iter().map(|kernel| json!({ "name": kernel.name, "ub_bytes": kernel.ub_bytes() })).collect::<Vec<_>>() }))
}

fn counted(kernels: usize) -> String {
    if kernels == 1 { "1 kernel".into() } else { format!("{kernels} kernels") }
}

struct Compiled {
    kernel: Kernel,
    cpp: String,
    seconds: f64,
}

pub fn build(args: &BuildArgs, console: Console) -> Result {
    let asked = |kind| args.emit.contains(&kind);
    let cann = match (args.emit.is_empty() || asked(Emit::Obj) || asked(Emit::Lib)).then(Cann::find) {
        Some(Err(CannError::NotFound)) if args.emit.is_empty() => None,
        Some(Err(missing @ CannError::NotFound)) if asked(Emit::Lib) => {
            return Err(Failure::Fault(format!("{missing}; `--emit launcher` writes a library's sources without it")));
        }
        found => found.transpose()?,
    };
    let mut package = Package::load(&args.package)?;
    args.kernel.as_ref().map_or(Ok(()), |name| package.narrow_to(name))?;
    let rust_root = args.rust_lines.then_some(&*package.workspace);
    let compiled =
        asc_codegen::compile_each(std::mem::take(&mut package.kernels), |kernel| compile_timed(kernel, rust_root))
            .map_err(|errors| Failure::from(errors).within(&package.workspace))?;
    let with_barrier = || compiled.iter().map(|compiled| &compiled.kernel).filter(|kernel| kernel.syncs_cores());
    if let Some(kernel) = with_barrier().next().filter(|_| asked(Emit::Obj)) {
        return Err(Failure::Fault(why_no_object(kernel)));
    }

    let dir = args.out_dir.as_ref().unwrap_or(&package.out_dir);
    let (mut texts, mut outdated, mut binaries) = (Vec::new(), Vec::new(), Vec::new());
    for compiled in &compiled {
        let wants = |kind| match kind {
            Emit::Obj => cann.is_some() && (asked(kind) || args.emit.is_empty()) && !compiled.kernel.syncs_cores(),
            _ => asked(kind),
        };
        let sources = sources(compiled, args, dir, &package.workspace);
        let file = |pattern: &str| dir.join(pattern.replace("KERNEL", &compiled.kernel.name));
        // What was made from other text would pass for this kernel's.
        if sources.iter().any(|(path, bytes)| std::fs::read(path).is_ok_and(|old| old != *bytes)) {
            outdated.extend(["KERNEL.o", "libKERNEL.so", "KERNEL.asc", "KERNEL.h", "KERNEL.kernel"].map(file));
        }
        let kinds = [(Emit::Obj, "KERNEL.o"), (Emit::Lib, "libKERNEL.so")].into_iter().filter(|&(kind, _)| wants(kind));
        binaries.extend(kinds.map(|(kind, name)| Binary { compiled, kind, path: file(name) }));
        texts.extend(sources);
    }
    let written = texts.iter().map(|(path, _)| path).chain(binaries.iter().map(|binary| &binary.path));
    let written: Vec<_> = written.cloned().collect();
    Files { inputs: package.sources.clone(), outputs: written.clone(), prints: console.json }.check()?;
    if let Some(path) = written.iter().find(|path| is_hand_written(path)) {
        let remedy = "move it, or choose another folder with `--out-dir`";
        return Err(Failure::Usage(format!("{} was not generated, and would be replaced; {remedy}", shown(path))));
    }
    let mut staging = Staging::default();
    texts.iter().try_for_each(|(path, bytes)| staging.add_bytes(path, bytes))?;
    staging.commit()?;
    outdated.retain(|path| !written.contains(path) && !is_hand_written(path));
    outdated.iter().for_each(|path| _ = std::fs::remove_file(path));
    if let Some(cann) = &cann {
        build_binaries(cann, &binaries, console)?;
        for kernel in with_barrier().filter(|_| args.emit.is_empty()) {
            console.status("Skipped", format!("an object: {}", why_no_object(kernel)));
        }
    }
    written.iter().for_each(|path| console.status("Wrote", shown(path)));
    let made = match cann {
        _ if !args.emit.is_empty() => "what `--emit` names",
        Some(_) => "C++ and device objects",
        None => "C++ only, since CANN was not found (ASCEND_HOME_PATH is not set)",
    };
    console.status("Built", format!("{} in `{}`: {made}", counted(compiled.len()), package.name));
    let describe = |compiled: &Compiled| json!({ "name": compiled.kernel.name, "compile_seconds": compiled.seconds, "ub_bytes": compiled.kernel.ub_bytes() });
    console.report(json!({ "kernels": compiled.iter().map(describe).collect::<Vec<_>>() }))
}

/// Whether it is C++ of somebody's own, which merely has a kernel's name.
fn is_hand_written(path: &Path) -> bool {
    let is_foreign = |bytes: Vec<u8>| !bytes.is_empty() && !String::from_utf8_lossy(&bytes).contains(GENERATED_BY);
    let is_cpp = path.extension().is_some_and(|extension| ["cpp", "asc", "h"].iter().any(|ours| extension == *ours));
    is_cpp && path.is_file() && std::fs::read(path).is_ok_and(is_foreign)
}

fn why_no_object(kernel: &Kernel) -> String {
    format!("`{}` calls `sync_all`, which needs set-up that only a launch library has; use `--emit lib`", kernel.name)
}

fn compile_timed(kernel: Kernel, rust_root: Option<&Path>) -> std::result::Result<Compiled, Diagnostics> {
    let start = Instant::now();
    let kernel = asc_codegen::compile(kernel)?;
    let cpp = match rust_root {
        Some(root) => asc_codegen::emit_cpp_with_rust_lines(&kernel, root),
        None => asc_codegen::emit_cpp(&kernel),
    };
    Ok(Compiled { kernel, cpp, seconds: start.elapsed().as_secs_f64() })
}

/// The files that need no CANN. Those that its compiler reads are written whenever it runs, since its messages quote them.
fn sources(
    Compiled { kernel, cpp, .. }: &Compiled,
    args: &BuildArgs,
    dir: &Path,
    workspace: &Path,
) -> Vec<(PathBuf, Vec<u8>)> {
    let any_of = |kinds: &[Emit]| kinds.iter().any(|kind| args.emit.contains(kind));
    let mut files = Vec::new();
    files.extend(any_of(&[Emit::Ir]).then(|| ("ir", kernel.to_string().into_bytes())));
    files.extend(any_of(&[Emit::Kernel]).then(|| ("kernel", stored::file_of(kernel, workspace))));
    if args.emit.is_empty() || any_of(&[Emit::Cpp, Emit::Obj, Emit::Launcher, Emit::Lib]) {
        files.push(("cpp", cpp.clone().into_bytes()));
    }
    if any_of(&[Emit::Launcher, Emit::Lib]) {
        let launcher = asc_codegen::emit_launcher(kernel);
        files.extend([("asc", launcher.source.into_bytes()), ("h", launcher.header.into_bytes())]);
    }
    files.into_iter().map(|(extension, bytes)| (dir.join(format!("{}.{extension}", kernel.name)), bytes)).collect()
}

/// An object or a library, and where it goes.
struct Binary<'a> {
    compiled: &'a Compiled,
    kind: Emit,
    path: PathBuf,
}

/// Builds them in parallel. If any fails, none is written, and no stale one is left.
fn build_binaries(cann: &Cann, binaries: &[Binary<'_>], console: Console) -> Result {
    let build = |Binary { compiled: Compiled { kernel, cpp, .. }, kind, .. }: &Binary<'_>| match kind {
        Emit::Lib => cann.build_library(kernel, cpp),
        _ => cann.build_object(kernel, cpp),
    };
    let done = AtomicU64::new(0);
    let steps = || Some((done.load(Ordering::Relaxed), binaries.len() as u64));
    let results: Vec<_> = progress::showing(
        || Stage { verb: "Compiling", detail: "with CANN".into(), steps: steps() },
        || binaries.par_iter().map(build).inspect(|_| _ = done.fetch_add(1, Ordering::Relaxed)).collect(),
    );
    let mut failures: Vec<_> =
        results.iter().filter_map(|result| result.as_ref().err().map(ToString::to_string)).collect();
    failures.dedup();
    if !failures.is_empty() {
        binaries.iter().for_each(|binary| _ = std::fs::remove_file(&binary.path));
        return Err(Failure::Fault(failures.join("\n")));
    }
    let mut staging = Staging::default();
    for (binary, built) in binaries.iter().zip(results.into_iter().flatten()) {
        console.pass_on(&built.warnings);
        let unreadable = |error| Failure::Fault(format!("cannot read {}: {error}", built.path.display()));
        staging.add_bytes(&binary.path, &std::fs::read(&built.path).map_err(unreadable)?)?;
    }
    Ok(staging.commit()?)
}
