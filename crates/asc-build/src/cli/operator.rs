//! The arguments of `op`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::DeviceArgs;

#[derive(Args)]
pub struct AxisArgs {
    /// The input
    pub x: PathBuf,
    /// The axis, counted from the end if negative
    #[arg(long, value_name = "A", default_value_t = -1, allow_negative_numbers = true)]
    pub axis: isize,
}

#[derive(Args)]
pub struct SortArgs {
    #[command(flatten)]
    pub input: AxisArgs,
    /// Largest first
    #[arg(long)]
    pub descending: bool,
    /// Keep ties in their input order, as every sort here does
    #[arg(long)]
    pub stable: bool,
    #[command(flatten)]
    pub device: DeviceArgs,
}

#[derive(Subcommand)]
pub enum Operator {
    /// The indices that would sort X: indices.npy
    Argsort(SortArgs),
    /// Sort X: values.npy, indices.npy
    Sort(SortArgs),
    /// The K largest of X, ties to the lower index: values.npy, indices.npy
    Topk {
        #[command(flatten)]
        input: AxisArgs,
        /// How many
        #[arg(short, allow_negative_numbers = true)]
        k: std::num::NonZeroUsize,
        /// Each row's own k, as int64, along the last axis. After it, a row has the index -1 and the value 0
        #[arg(long, value_name = "FILE", conflicts_with = "axis")]
        row_ks: Option<PathBuf>,
        /// The smallest instead
        #[arg(long)]
        smallest: bool,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// The first of each run of equal keys, with its values: keys.npy, values0.npy, values1.npy, …
    UniqueByKey {
        /// The keys
        keys: PathBuf,
        /// Arrays with an element for each key
        values: Vec<PathBuf>,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// The sorted distinct values of X: values.npy, inverse.npy, counts.npy
    Unique {
        /// The input
        x: PathBuf,
        #[command(flatten)]
        device: DeviceArgs,
    },
}
