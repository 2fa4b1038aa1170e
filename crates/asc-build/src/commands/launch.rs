//! What `run` and `op` share: the device, and what becomes of the results.

use std::path::PathBuf;

use asc_ir::{Chip, Dtype, Scalar};
use asc_runtime::{Device, Tensor, Via, dtype_name, files, numbers};
use asc_test::Staging;
use serde_json::json;

use super::profile;
use crate::cli::{DeviceArgs, DeviceKind, Route};
use crate::destinations::Files;
use crate::failure::{Failure, Result};
use crate::output::{Console, shown};
use crate::progress::{self, Stage};

pub fn open_device(args: &DeviceArgs, chip: Chip) -> Result<Device> {
    if args.device == DeviceKind::Npu {
        let simulator_only = [
            ("--via", args.via != Route::Ir),
            ("--threads", args.threads.is_some()),
            ("--hostile", args.hostile.is_some()),
            ("--no-sanitize", args.no_sanitize),
            ("--fuel", args.fuel.is_some()),
            ("--profile", args.profile),
            ("--trace", args.trace.is_some()),
        ];
        if let Some((option, _)) = simulator_only.into_iter().find(|&(_, is_given)| is_given) {
            return Err(not_for_a_card(option));
        }
        return Ok(args.cores.into_iter().fold(Device::npu(0)?, Device::cores));
    }
    let via = if args.via == Route::Cpp { Via::Cpp } else { Via::Ir };
    let device = Device::simulator().chip(chip).via(via).hostile(args.hostile).sanitize(!args.no_sanitize);
    let device = device.capture_printed();
    let device = args.cores.into_iter().fold(device, Device::cores);
    let device = args.threads.map(usize::from).into_iter().fold(device, Device::threads);
    let device = match (&args.trace, args.profile) {
        (Some(_), _) => device.trace(profile::TRACED_INSTRUCTIONS),
        (None, true) => device.profile(),
        (None, false) => device,
    };
    Ok(args.fuel.into_iter().fold(device, Device::fuel))
}

/// Does `work` on `device` with its progress on the terminal, and then passes on what its kernels printed.
pub fn watch<T>(device: &Device, console: Console, work: impl FnOnce() -> T) -> T {
    let stage = || match device.progress() {
        Some(launch) => Stage {
            verb: "Simulating",
            detail: format!("`{}`, stage {}", launch.kernel, launch.barriers + 1),
            steps: Some((launch.arrived.into(), launch.blocks.into())),
        },
        None => Stage { verb: "Working", detail: String::new(), steps: None },
    };
    let result = progress::showing(stage, work);
    console.pass_on(&device.take_printed());
    result
}

pub fn not_for_a_card(option: &str) -> Failure {
    Failure::Usage(format!("`{option}` is for the simulator, and cannot be used with `--device npu`"))
}

fn result_file(name: &str, args: &DeviceArgs) -> Option<PathBuf> {
    args.out_dir.as_ref().map(|dir| dir.join(format!("{name}.npy")))
}

/// The files of a command that reads `inputs`, and then calls [`deliver`] for results of these names.
pub fn files_of_run(inputs: Vec<PathBuf>, results: &[String], args: &DeviceArgs, console: Console) -> Files {
    let outputs = results.iter().filter_map(|name| result_file(name, args)).chain(args.trace.clone()).collect();
    Files { inputs, outputs, prints: console.json || args.profile || args.out_dir.is_none() }
}

/// Writes or prints the results. `count` is that of a unique operator.
pub fn deliver(
    results: &[(String, Tensor)],
    count: Option<usize>,
    device: &Device,
    args: &DeviceArgs,
    console: Console,
) -> Result {
    let describe = |tensor: &Tensor| format!("{} {:?}", dtype_name(tensor.dtype()), tensor.shape());
    let statistics = device.statistics();
    let launches =
        if statistics.launches == 1 { "1 launch".into() } else { format!("{} launches", statistics.launches) };
    // A launch with no result to read has not been waited for yet.
    device.synchronize()?;
    match device.is_npu() {
        true => console.status("Ran", format!("{launches} on the {}", device.chip_model().name)),
        false => console.status("Simulated", format!("{launches} in {:.1?} of host time", statistics.running)),
    }
    let path = |name: &str| result_file(name, args);
    let mut staging = Staging::default();
    for (name, tensor) in results {
        match path(name) {
            Some(path) => staging.add(&path, |file| files::write_npy(tensor, file))?,
            None if console.json => {}
            None => console.print(format!("{name}: {}\n{tensor}", describe(tensor)))?,
        }
    }
    let (profiles, chip) = (device.take_profiles(), device.chip_model());
    let stage_trace = |path| profile::stage_trace(&mut staging, path, &profiles, chip).map(|kind| (path, kind));
    let trace = args.trace.as_deref().map(stage_trace).transpose()?;
    staging.commit()?;
    trace.inspect(|(path, kind)| console.status("Wrote", format!("{} ({kind})", shown(path))));
    let mut listed = Vec::new();
    for (name, tensor) in results {
        let file =
            path(name).inspect(|path| console.status("Wrote", format!("{} ({})", shown(path), describe(tensor))));
        let (dtype, file) = (dtype_name(tensor.dtype()), file.as_ref().map(|path| path.to_string_lossy()));
        listed.push(json!({ "name": name, "dtype": dtype, "shape": tensor.shape(), "file": file }));
    }
    let mut report = json!({
        "results": listed,
        "launches": statistics.launches,
        "workspace_bytes": statistics.workspace_bytes,
        "jit_seconds": statistics.compiling.as_secs_f64(),
        "run_seconds": statistics.running.as_secs_f64(),
    });
    count.inspect(|&count| report["count"] = count.into());
    if args.profile {
        report["modelled_us"] = profile::bounds_json(profile::total_time(&profiles));
        report["profile"] = profiles.iter().map(profile::launch_json).collect();
        if !console.json {
            console.print(profile::Summary(&profiles, chip))?;
        }
    }
    console.report(report)
}

/// A number from the command line, which must fit its parameter.
pub fn parse_scalar(name: &str, dtype: Dtype, text: &str) -> Result<Scalar> {
    let misfit = || Failure::Usage(format!("`{name}` must be {}, not `{text}`", numbers::describe(dtype)));
    numbers::parse(dtype, text).ok_or_else(misfit)
}
