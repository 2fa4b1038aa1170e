//! `doctor`.

use asc_ir::Chip;
use asc_runtime::cann::Cann;
use asc_runtime::{Level, host_compiler, level_name};

use crate::failure::Result;
use crate::output::Console;

/// What is missing is reported, but is no failure: most commands need none of it.
pub fn doctor(chip: Chip, console: Console) -> Result {
    let missing = |error: &dyn std::fmt::Display| format!("missing: {error}");
    let cargo = std::process::Command::new("cargo").arg("--version").output();
    let findings = [
        (
            "cargo",
            cargo.map_or_else(
                |_| missing(&"install Rust to build kernel crates"),
                |output| String::from_utf8_lossy(&output.stdout).trim().to_owned(),
            ),
        ),
        (
            "cann",
            Cann::find().map_or_else(
                |error| missing(&error),
                |cann| format!("{} with {}", cann.root.display(), cann.compiler.display()),
            ),
        ),
        ("chip", format!("{} with {} vector cores (simulated; choose another with --soc)", chip.name, chip.cores)),
        ("host_compiler", host_compiler().map_or_else(|error| missing(&error), |path| path.display().to_string())),
        ("simd", level_name(Level::new()).to_owned()),
    ];
    if console.json {
        return console.report(findings.into_iter().collect());
    }
    findings.iter().try_for_each(|(what, found)| console.print(format!("{what:>13}  {found}")))
}
