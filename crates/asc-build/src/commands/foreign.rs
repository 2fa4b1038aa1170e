//! `run --cpp`: a hand-written kernel has no contract, so the command line says what each tensor is.

use std::path::{Path, PathBuf};
use std::process::Command;

use asc_ir::{Dtype, Role};
use asc_runtime::{Device, ForeignArg, HostParam, Tensor, files};

use super::launch::{parse_scalar, watch};
use crate::destinations::prerequisites;
use crate::failure::{Failure, Result};
use crate::output::Console;

pub fn run(
    device: &Device,
    file: &Path,
    name: &str,
    arguments: &[(String, String)],
    console: Console,
) -> Result<Vec<(String, Tensor)>> {
    // SAFETY: the user has asked for this code to be run, as they might run any program of theirs.
    let kernel = watch(device, console, || unsafe { device.load_cpp(file, name) })?;
    console.pass_on(kernel.warnings());
    let params = kernel.params();
    // Launchers append the address that barriers across cores use, which means nothing here.
    let lacks_sync_address =
        arguments.len() + 1 == params.len() && params.last() == Some(&HostParam::Pointer(Dtype::U64));
    if arguments.len() != params.len() && !lacks_sync_address {
        let kinds = params.iter().map(|param| match param {
            HostParam::Scalar(dtype) => dtype.to_string(),
            HostParam::Pointer(_) => "tensor".to_owned(),
        });
        let kinds = kinds.collect::<Vec<_>>().join(", ");
        return Err(Failure::Usage(format!(
            "`{name}` takes {} arguments in this order ({kinds}), not {}",
            params.len(),
            arguments.len()
        )));
    }
    let args = arguments.iter().zip(params).map(|((name, value), param)| match *param {
        HostParam::Scalar(dtype) => parse_scalar(name, dtype, value).map(ForeignArg::Scalar),
        HostParam::Pointer(_) if value.parse::<f64>().is_ok() && !Path::new(value).exists() => {
            Err(Failure::Usage(format!(
                "`{name}={value}` stands where the kernel takes a tensor; arguments go in the order of its parameters"
            )))
        }
        HostParam::Pointer(_) => tensor(device, name, value),
    });
    let mut args = args.collect::<Result<Vec<_>>>()?;
    args.extend(
        lacks_sync_address.then(|| ForeignArg::Tensor("ffts_addr".into(), Role::Input, Tensor::vector(&[0u64]))),
    );
    // SAFETY: as for loading it.
    watch(device, console, || unsafe { device.run_cpp(&kernel, &mut args) })?;
    let results = args.into_iter().filter_map(|arg| match arg {
        ForeignArg::Tensor(name, Role::Output | Role::PartialOutput | Role::InOut, tensor) => Some((name, tensor)),
        _ => None,
    });
    Ok(results.collect())
}

fn tensor(device: &Device, name: &str, value: &str) -> Result<ForeignArg> {
    if !name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        return Err(Failure::Usage(format!("`{name}` is not a parameter's name")));
    }
    let (role, tensor) = match value.split_once(':') {
        Some(("inout", path)) => (Role::InOut, files::read(path.as_ref())?),
        Some((kind @ ("out" | "partial" | "work"), layout)) => {
            let (dtype, shape) = files::parse_layout(layout)
                .map_err(|cause| Failure::Usage(format!("`{name}` must be as in `{kind}:float32[4,64]`: {cause}")))?;
            match kind {
                "out" => (Role::Output, device.empty(dtype, &shape)?),
                "work" => (Role::Workspace, device.empty(dtype, &shape)?),
                _ => (Role::PartialOutput, device.blank(dtype, &shape)?),
            }
        }
        _ => (Role::Input, files::read(value.as_ref())?),
    };
    Ok(ForeignArg::Tensor(name.to_owned(), role, tensor))
}

/// The files that [`run`] reads, and the names of its results.
pub fn inputs_and_results(file: &Path, arguments: &[(String, String)]) -> (Vec<PathBuf>, Vec<String>) {
    let (mut inputs, mut results) = (vec![file.to_owned()], Vec::new());
    // If the compiler cannot list the file's headers, the build will say why.
    let listing = asc_runtime::host_compiler().ok().and_then(|compiler| {
        Command::new(compiler).args(["-MM", "-MG", "-x", "c++"]).arg(std::path::absolute(file).ok()?).output().ok()
    });
    inputs.extend(listing.iter().flat_map(|listing| prerequisites(&String::from_utf8_lossy(&listing.stdout))));
    for (name, value) in arguments {
        inputs.push(files::file_of(value.strip_prefix("inout:").unwrap_or(value).as_ref()).to_owned());
        results.extend(matches!(value.split_once(':'), Some(("inout" | "out" | "partial", _))).then(|| name.clone()));
    }
    inputs.retain(|input| input.exists());
    (inputs, results)
}
