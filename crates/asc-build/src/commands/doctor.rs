//! `doctor`.

use asc_ir::Chip;
use asc_runtime::cann::Cann;
use asc_runtime::{Device, Level, cache_dir, host_compiler, level_name};

use crate::failure::Result;
use crate::output::Console;

/// What is missing is reported, but is no failure: most commands need none of it.
pub fn doctor(chip: Chip, console: Console) -> Result {
    let findings = findings(chip);
    if console.json {
        return console.report(findings.into_iter().collect());
    }
    findings.iter().try_for_each(|(what, found)| console.print(format!("{what:>14}  {found}")))
}

/// What this machine has, or else how to get it.
pub fn findings(simulated: Chip) -> [(&'static str, String); 8] {
    let cargo = std::process::Command::new("cargo").arg("--version").output();
    let cargo = cargo.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let cann = Cann::find();
    let with_cann = |look: fn(&Cann) -> String| cann.as_ref().map_or("missing: it needs CANN".into(), look);
    let release = |cann: &Cann| cann.version().unwrap_or("an unknown release".into());
    let compiler = |cann: &Cann| {
        let first_line = |said: &str| format!("{} ({})", cann.compiler.display(), said.lines().next().unwrap_or(""));
        or_missing(cann.compiler_version().map(first_line))
    };
    [
        ("cargo", or_missing(cargo.map_err(|_| "install Rust to build kernel crates"))),
        ("cann", or_missing(cann.as_ref().map(|cann| format!("{} at {}", release(cann), cann.root.display())))),
        ("compiler", with_cann(compiler)),
        ("card", with_cann(|_| or_missing(Device::npu(0).map(|device| describe(device.chip_model()))))),
        ("simulated_chip", describe(simulated) + "; choose another with --soc"),
        ("host_compiler", or_missing(host_compiler().map(|path| path.display().to_string()))),
        ("simd", level_name(Level::new()).to_owned()),
        ("cache", cache_dir().display().to_string()),
    ]
}

fn or_missing(found: std::result::Result<String, impl std::fmt::Display>) -> String {
    found.unwrap_or_else(|remedy| format!("missing: {remedy}"))
}

fn describe(chip: Chip) -> String {
    format!("{} with {} vector cores", chip.name, chip.cores)
}
