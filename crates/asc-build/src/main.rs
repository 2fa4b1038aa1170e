//! `asc-build`: builds, runs and reviews Ascend kernels.

mod cli;
mod commands;
mod destinations;
mod failure;
mod output;
mod package;
mod progress;
#[cfg(unix)]
mod signals;
mod stored;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let cli = Cli::parse();
    #[cfg(unix)]
    if let Err(error) = signals::clear_up_on_signals() {
        return failure::Failure::Fault(format!("cannot watch for Ctrl-C: {error}")).report();
    }
    let (chip, console) = (cli.soc, output::Console { json: cli.json });
    let outcome = match cli.command {
        Command::New { dir } => commands::new(&dir, console),
        Command::Check { package } => commands::check(&package, console),
        Command::Build(options) => commands::build(&options, console),
        Command::Run(options) => commands::run(&options, chip, console),
        Command::Snapshot(options) => commands::snapshot(&options, console),
        Command::Op(operator) => commands::op(&operator, chip, console),
        Command::Doctor => commands::doctor(chip, console),
        Command::Selftest(options) => commands::selftest(&options, console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "asc-build", &mut script);
            console.print(String::from_utf8_lossy(&script).trim_end())
        }
    };
    // SAFETY: the command has returned, and with it all that used a card has been dropped.
    if let Err(error) = unsafe { asc_runtime::finalize_npu_runtime() } {
        console.status("Note", format!("the card's runtime did not shut down cleanly: {error}"));
    }
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
