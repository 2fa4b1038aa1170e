//! `check` and `build`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use asc_ir::{Diagnostics, Kernel};
use asc_runtime::cann::{Cann, CannError};
use asc_test::Staging;
use rayon::prelude::*;
use serde_json::json;

use crate::cli::{BuildArgs, Emit, PackageArgs};
use crate::failure::{Failure, Result};
use crate::output::{Console, shown};
use crate::package::Package;

pub fn check(args: &PackageArgs, console: Console) -> Result {
    let mut package = Package::load(args)?;
    let kernels = package.compile()?;
    console.status("Checked", format!("{} in `{}`", counted(kernels.len()), package.name));
    console.report(json!({ "kernels": kernels.iter().map(|kernel| json!({ "name": kernel.name, "ub_bytes": kernel.ub_bytes() })).collect::<Vec<_>>() }))
}

fn counted(kernels: usize) -> String {
    if kernels == 1 { "1 kernel".into() } else { format!("{kernels} kernels") }
}

struct Built {
    kernel: Kernel,
    cpp: String,
    seconds: f64,
}

pub fn build(args: &BuildArgs, console: Console) -> Result {
    let wants = |kind| args.emit.contains(&kind);
    let cann = match (args.emit.is_empty() || wants(Emit::Obj)).then(Cann::find) {
        Some(Err(CannError::NotFound)) if args.emit.is_empty() => None,
        found => found.transpose()?,
    };
    let mut package = Package::load(&args.package)?;
    args.kernel.as_ref().map_or(Ok(()), |name| package.narrow_to(name))?;
    let built = asc_codegen::compile_each(std::mem::take(&mut package.kernels), compile_timed)
        .map_err(|errors| Failure::from(errors).within(&package.workspace))?;
    let (with_barrier, plain): (Vec<_>, Vec<_>) =
        built.iter().map(|built| &built.kernel).partition(|kernel| kernel.syncs_cores());
    if let Some(kernel) = with_barrier.first().filter(|_| wants(Emit::Obj)) {
        return Err(Failure::Fault(format!("{}; build its C++ in a CANN project instead", why_no_object(kernel))));
    }

    let dir = args.out_dir.as_ref().unwrap_or(&package.out_dir);
    let path = |kernel: &Kernel, extension: &str| dir.join(format!("{}.{extension}", kernel.name));
    let (mut staging, mut written, mut outdated) = (Staging::default(), Vec::new(), Vec::new());
    for Built { kernel, cpp, .. } in &built {
        let ir = wants(Emit::Ir).then(|| (path(kernel, "ir"), kernel.to_string()));
        // The device compiler's messages point into the C++, so that is kept whenever it runs.
        let cpp =
            (args.emit.is_empty() || wants(Emit::Cpp) || wants(Emit::Obj)).then(|| (path(kernel, "cpp"), cpp.clone()));
        // An object that was built from other text would pass for this kernel's.
        let changed = cpp.as_ref().filter(|(path, text)| std::fs::read_to_string(path).is_ok_and(|old| old != *text));
        outdated.extend(changed.map(|_| path(kernel, "o")));
        for (path, text) in ir.into_iter().chain(cpp) {
            staging.add_bytes(&path, text.as_bytes())?;
            written.push(path);
        }
    }
    staging.commit()?;
    outdated.iter().for_each(|object| _ = std::fs::remove_file(object));
    if let Some(cann) = &cann {
        let sources: Vec<_> = plain.iter().map(|kernel| path(kernel, "cpp")).collect();
        written.extend(build_objects(cann, &sources, console)?);
        with_barrier
            .iter()
            .for_each(|kernel| console.status("Skipped", format!("an object: {}", why_no_object(kernel))));
    }
    written.iter().for_each(|path| console.status("Wrote", shown(path)));
    let made = match cann {
        Some(_) => "C++ and device objects",
        None if args.emit.is_empty() => "C++ only, since CANN was not found (ASCEND_HOME_PATH is not set)",
        None => "as asked",
    };
    console.status("Built", format!("{} in `{}`: {made}", counted(built.len()), package.name));
    let describe = |built: &Built| json!({ "name": built.kernel.name, "compile_seconds": built.seconds, "ub_bytes": built.kernel.ub_bytes() });
    console.report(json!({ "kernels": built.iter().map(describe).collect::<Vec<_>>() }))
}

fn why_no_object(kernel: &Kernel) -> String {
    format!("`{}` calls `sync_all`, which needs the set-up that only the vendor's own launch code does", kernel.name)
}

fn compile_timed(kernel: Kernel) -> std::result::Result<Built, Diagnostics> {
    let start = Instant::now();
    let kernel = asc_codegen::compile(kernel)?;
    Ok(Built { cpp: asc_codegen::emit_cpp(&kernel), kernel, seconds: start.elapsed().as_secs_f64() })
}

/// Compiles each source in parallel to an object beside it. If any fails, none is written, and no stale one is left.
fn build_objects(cann: &Cann, sources: &[PathBuf], console: Console) -> Result<Vec<PathBuf>> {
    let object_of = |source: &Path| source.with_extension("o");
    let results: Vec<_> = sources.par_iter().map(|source| cann.build_object(source)).collect();
    let mut failures: Vec<_> =
        results.iter().filter_map(|result| result.as_ref().err().map(ToString::to_string)).collect();
    failures.dedup();
    if !failures.is_empty() {
        sources.iter().for_each(|source| _ = std::fs::remove_file(object_of(source)));
        return Err(Failure::Fault(failures.join("\n")));
    }
    let mut staging = Staging::default();
    for (source, object) in sources.iter().zip(results.into_iter().flatten()) {
        console.pass_on(&object.warnings);
        staging.add_bytes(&object_of(source), &object.bytes)?;
    }
    staging.commit()?;
    Ok(sources.iter().map(|source| object_of(source)).collect())
}
