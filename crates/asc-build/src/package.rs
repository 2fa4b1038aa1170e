//! Gets the kernels out of a user's crate: cargo builds it as a shared library, which hands over their IR.

use std::ffi::c_void;
use std::io::{BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use asc_ir::{Kernel, wire};
use cargo_metadata::{Message, Metadata, MetadataCommand};

use crate::cli::PackageArgs;
use crate::destinations::prerequisites;
use crate::failure::{Failure, Result};

pub struct Package {
    pub name: String,
    /// The folder of its manifest.
    pub dir: PathBuf,
    /// What rustc's source paths are relative to.
    pub workspace: PathBuf,
    /// Where its generated files go by default.
    pub out_dir: PathBuf,
    /// The files that it and its tests are built from, and its snapshots.
    pub sources: Vec<PathBuf>,
    /// As they were built, before any pass.
    pub kernels: Vec<Kernel>,
}

impl Package {
    pub fn load(args: &PackageArgs) -> Result<Self> {
        if let Some(missing) = args.manifest_path.as_ref().filter(|path| !path.is_file()) {
            return Err(Failure::Fault(format!("there is no manifest {}", missing.display())));
        }
        let mut query = MetadataCommand::new();
        args.manifest_path.as_ref().map(|path| query.manifest_path(path));
        args.target_dir.as_ref().map(|dir| query.env("CARGO_TARGET_DIR", dir));
        let metadata = query.no_deps().exec().map_err(|error| match error {
            cargo_metadata::Error::CargoMetadata { stderr } => {
                Failure::Fault(stderr.trim().trim_start_matches("error: ").to_owned())
            }
            other => Failure::Fault(format!("cannot run cargo: {other}")),
        })?;
        let package = select(&metadata, args)?;
        let is_library = |target: &&cargo_metadata::Target| {
            target.is_lib() || target.is_rlib() || target.is_cdylib() || target.is_staticlib()
        };
        let target = package.targets.iter().find(is_library);
        let target = target.ok_or_else(|| {
            Failure::Fault(format!("`{}` has no library; kernels belong in its src/lib.rs", package.name))
        })?;
        let library = build_library(package, args)?;
        let kernels = read_kernels(&library, &target.name.replace('-', "_"))?;
        let mut sources = prerequisites(&std::fs::read_to_string(library.with_extension("d")).unwrap_or_default());
        sources.extend(["Cargo.toml", "Cargo.lock"].map(|name| metadata.workspace_root.join(name).into()));
        sources.push(package.manifest_path.clone().into());
        sources.extend(package.targets.iter().map(|target| target.src_path.clone().into()));
        let (dir, out_dir) =
            (package.manifest_path.with_file_name(""), metadata.target_directory.join("asc").join(&*package.name));
        sources.extend(asc_test::snapshot_files(&kernels, dir.as_std_path())?);
        Ok(Self {
            name: package.name.to_string(),
            dir: dir.into(),
            workspace: metadata.workspace_root.clone().into(),
            out_dir: out_dir.into(),
            sources,
            kernels,
        })
    }

    /// Keeps only the kernel of this name, or the instances of the generic one.
    pub fn narrow_to(&mut self, name: &str) -> Result {
        asc_codegen::check_names(&self.kernels).map_err(|clashes| Failure::from(clashes).within(&self.workspace))?;
        let known = listed(self.kernels.iter().map(|kernel| &*kernel.name));
        let is_exact = self.kernels.iter().any(|kernel| kernel.name == name);
        self.kernels.retain(|kernel| name == if is_exact { &kernel.name } else { &kernel.family });
        if self.kernels.is_empty() {
            Err(Failure::Usage(format!("`{}` has no kernel `{name}`; it has {known}", self.name)))
        } else {
            Ok(())
        }
    }

    /// Runs the passes on every kernel.
    pub fn compile(&mut self) -> Result<Vec<Kernel>> {
        asc_codegen::compile_all(std::mem::take(&mut self.kernels))
            .map_err(|errors| Failure::from(errors).within(&self.workspace))
    }
}

/// Names in quotes, or "none".
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// The package that is named, or else the one that cargo would take here, or else the only one with kernels.
fn select<'a>(metadata: &'a Metadata, args: &PackageArgs) -> Result<&'a cargo_metadata::Package> {
    let members = metadata.workspace_packages();
    let with_kernels = |packages: &[&'a cargo_metadata::Package]| -> Vec<_> {
        packages
            .iter()
            .copied()
            .filter(|package| package.dependencies.iter().any(|dependency| dependency.name == "asc-kernel"))
            .collect()
    };
    let choices = listed(with_kernels(&members).iter().map(|package| package.name.as_str()));
    if let Some(name) = &args.package {
        let found = members.iter().copied().find(|package| package.name == *name);
        return found.ok_or_else(|| {
            Failure::Usage(format!("the workspace has no package `{name}`; those that may have kernels are {choices}"))
        });
    }
    let defaults = metadata.workspace_default_packages();
    match (&defaults[..], &with_kernels(&defaults)[..]) {
        (&[only], _) | (_, &[only]) => Ok(only),
        _ => Err(Failure::Usage(format!("choose a package with -p; those that may have kernels are {choices}"))),
    }
}

fn build_library(package: &cargo_metadata::Package, args: &PackageArgs) -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .args([
            "rustc",
            "--lib",
            "--crate-type",
            "cdylib",
            "--message-format=json-render-diagnostics",
            "--manifest-path",
        ])
        .arg(&package.manifest_path);
    cargo.envs(args.target_dir.iter().map(|dir| ("CARGO_TARGET_DIR", dir)));
    // A panic in host code that a kernel calls is caught and reported, whatever the crate's profile says.
    cargo.env("CARGO_PROFILE_DEV_PANIC", "unwind");
    cargo.args(args.features.iter().flat_map(|features| ["--features", features]));
    cargo
        .args(args.all_features.then_some("--all-features"))
        .args(args.no_default_features.then_some("--no-default-features"));
    cargo.args((!std::io::stderr().is_terminal()).then_some("--quiet"));
    // The library is loaded once and never debugged, and without debug information it links much faster.
    cargo.args(["--", "-Cstrip=debuginfo"]);
    let failed = |error: std::io::Error| Failure::Fault(format!("cannot run cargo: {error}"));
    let mut child = cargo.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().map_err(failed)?;
    let mut library = None;
    for message in Message::parse_stream(BufReader::new(child.stdout.take().expect("it is piped"))) {
        if let Message::CompilerArtifact(artifact) = message.map_err(failed)?
            && artifact.package_id == package.id
        {
            library = artifact
                .filenames
                .into_iter()
                .find(|file| file.extension() == Some(std::env::consts::DLL_EXTENSION))
                .or(library);
        }
    }
    if !child.wait().map_err(failed)?.success() {
        return Err(Failure::Reported);
    }
    library
        .map(PathBuf::from)
        .ok_or_else(|| Failure::Fault("cargo built no shared library; is it set to build for another machine?".into()))
}

fn read_kernels(library: &Path, crate_name: &str) -> Result<Vec<Kernel>> {
    unsafe extern "C" fn append(context: *mut c_void, bytes: *const u8, len: usize) {
        // SAFETY: the context is the vector below, and the library passes bytes that it owns.
        unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, len)) }
    }
    // SAFETY: this runs the user's own code, which they asked to have built. It is never unloaded, since it may have
    // registered destructors for this thread.
    let library = std::mem::ManuallyDrop::new(unsafe { libloading::Library::new(library) }?);
    // SAFETY: every version of asc-kernel exports the function with this type.
    let Ok(export) = (unsafe { library.get::<wire::Export>(wire::EXPORT_SYMBOL) }) else { return Ok(Vec::new()) };
    let mut bytes = Vec::<u8>::new();
    // SAFETY: the name and the vector outlive the call, and `append` takes that vector.
    unsafe { export(crate_name.as_ptr(), crate_name.len(), (&raw mut bytes).cast(), append) };
    Ok(wire::decode(&bytes)?.kernels)
}
