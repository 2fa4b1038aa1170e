//! The command line.

mod operator;

use std::path::PathBuf;

use asc_ir::{Chip, Dtype};
use clap::{Args, Parser, Subcommand, ValueEnum};

pub use self::operator::*;
use crate::commands::KEY_DTYPES;

/// Builds, runs and reviews kernels for Ascend NPUs.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 the kernel, the data or a snapshot is at fault; 2 wrong usage."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The chip to simulate
    #[arg(long, global = true, value_name = "NAME", default_value = Chip::default().name, value_parser = chip)]
    pub soc: Chip,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    pub json: bool,
}

fn chip(name: &str) -> Result<Chip, String> {
    Chip::named(name).ok_or_else(|| format!("the supported chips are {}", Chip::ALL.map(|chip| chip.name).join(", ")))
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a kernel crate with a test, snapshots and a CI workflow
    New {
        /// The folder to make, which also names the crate
        dir: PathBuf,
    },
    /// Verify every kernel, and write nothing
    Check {
        #[command(flatten)]
        package: PackageArgs,
    },
    /// Write kernels' AscendC, and their device objects if CANN is installed
    Build(BuildArgs),
    /// Run a kernel on the simulator or a card
    Run(RunArgs),
    /// Compare the generated code with its accepted snapshots
    Snapshot(SnapshotArgs),
    /// Run a built-in operator on tensor files
    #[command(subcommand)]
    Op(Operator),
    /// Say what is installed, and how to get what is missing
    Doctor,
    /// Hold a card against the simulator and the timing model, and write a report
    Selftest(SelftestArgs),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Package")]
pub struct PackageArgs {
    /// The kernel crate; by default the one in the current folder
    #[arg(short, long, value_name = "NAME")]
    pub package: Option<String>,
    /// Its Cargo.toml, or its workspace's
    #[arg(long, value_name = "FILE")]
    pub manifest_path: Option<PathBuf>,
    /// Cargo's target directory, which also takes the generated files
    #[arg(long, value_name = "DIR")]
    pub target_dir: Option<PathBuf>,
    /// Cargo features to turn on
    #[arg(short = 'F', long, value_name = "LIST")]
    pub features: Vec<String>,
    /// Turn on all features
    #[arg(long)]
    pub all_features: bool,
    /// Turn off the default features
    #[arg(long)]
    pub no_default_features: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// KERNEL.ir, the final IR
    Ir,
    /// KERNEL.cpp, the AscendC
    Cpp,
    /// KERNEL.o, the device object; needs CANN
    Obj,
    /// KERNEL.asc and KERNEL.h, the launcher and its C header
    Launcher,
    /// libKERNEL.so, the kernel with its launcher; needs CANN
    Lib,
    /// KERNEL.kernel, which Python loads
    Kernel,
}

#[derive(Args)]
pub struct BuildArgs {
    /// Only this kernel, or every instance of this generic one
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// What to write [default: cpp, and obj if CANN is found]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub emit: Vec<Emit>,
    /// Where to write it [default: asc/PACKAGE in cargo's target folder]
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
    /// Add `#line` directives, so that the C++ compiler's messages name Rust lines
    #[arg(long)]
    pub rust_lines: bool,
    #[command(flatten)]
    pub package: PackageArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DeviceKind {
    /// The simulator
    Sim,
    /// The first card; ASCEND_RT_VISIBLE_DEVICES chooses another
    Npu,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Route {
    /// The final IR, through Cranelift
    Ir,
    /// The emitted C++, through the host's compiler
    Cpp,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct DeviceArgs {
    /// Write each result to DIR/NAME.npy, rather than printing it
    #[arg(short, long = "out-dir", value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
    /// Where to run
    #[arg(long, default_value = "sim")]
    pub device: DeviceKind,
    /// What the simulator runs
    #[arg(long, default_value = "ir")]
    pub via: Route,
    /// How many cores to use, and so blocks unless the kernel states its own [default: the chip's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=asc_ir::chip::MAX_BLOCKS as i64))]
    pub cores: Option<u32>,
    /// Use at most this many host threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    /// Vary what the hardware leaves unspecified
    #[arg(long, value_name = "SEED")]
    pub hostile: Option<u64>,
    /// Turn the sanitizer off; bounds are still checked
    #[arg(long)]
    pub no_sanitize: bool,
    /// Stop a core as running away after about this many cycles [default: 2^32]
    #[arg(long, value_name = "CYCLES")]
    pub fuel: Option<u64>,
    /// Model the time on the chip, and show where it goes
    #[arg(long)]
    pub profile: bool,
    /// Write the modelled timeline as a Chrome trace, or as a picture of one core if FILE ends in .svg
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

#[derive(Args)]
pub struct SelftestArgs {
    /// What to hold against the simulator
    #[arg(long, default_value = "npu", value_parser = ["npu"])]
    pub device: String,
    /// Where to write the report, in Markdown
    #[arg(long, value_name = "FILE", default_value = "selftest.md")]
    pub report: PathBuf,
    /// Test the operators only on these dtypes [default: all eight]
    #[arg(long, value_delimiter = ',', value_name = "LIST", value_parser = dtype)]
    pub dtype: Vec<Dtype>,
}

fn dtype(name: &str) -> Result<Dtype, String> {
    let known = || format!("the operators take {}", KEY_DTYPES.map(asc_runtime::dtype_name).join(", "));
    asc_runtime::parse_dtype(name).filter(|dtype| KEY_DTYPES.contains(dtype)).ok_or_else(known)
}

#[derive(Args)]
pub struct RunArgs {
    /// The kernel's name
    pub kernel: String,
    /// A number or a tensor file for each parameter. Dimensions are taken from the files. With none, the first sample runs
    #[arg(value_name = "NAME=VALUE", value_parser = assignment)]
    pub arguments: Vec<(String, String)>,
    /// Run a kernel from this AscendC file. A tensor is FILE, inout:FILE, or out:, partial: or work: and `DTYPE[DIMS]`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["package", "manifest_path", "via"])]
    pub cpp: Option<PathBuf>,
    /// Take the vendor compiler's automatic synchronisation for granted
    #[arg(long, requires = "cpp")]
    pub auto_sync: bool,
    #[command(flatten)]
    pub device: DeviceArgs,
    #[command(flatten)]
    pub package: PackageArgs,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, value)| !name.is_empty() && !value.is_empty())
        .ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Args)]
pub struct SnapshotArgs {
    /// Fail on any difference, and write nothing. Without a flag, new versions are left for `cargo insta review`
    #[arg(long, conflicts_with = "accept")]
    pub check: bool,
    /// Make the snapshots what the kernels compile to now
    #[arg(long)]
    pub accept: bool,
    /// Write what changed as Markdown: the C++, the use of the Unified Buffer, flags, barriers and modelled times
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Have the report compare with the snapshots of this git revision, rather than with the accepted ones
    #[arg(long, value_name = "REV", requires = "report")]
    pub base: Option<String>,
    #[command(flatten)]
    pub package: PackageArgs,
}
