//! The arguments of `op`.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::DeviceArgs;

#[derive(Args)]
pub struct AxisArgs {
    /// The input: x.npy, x.npz:NAME, x.safetensors:NAME or `x.bin:DTYPE[DIMS]`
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
        #[arg(short, allow_negative_numbers = true, value_parser = clap::builder::RangedI64ValueParser::<usize>::new().range(1..))]
        k: usize,
        /// Each row's own k, as int64, along the last axis. After it, a row has the index -1 and the value 0
        #[arg(long, value_name = "FILE", conflicts_with = "axis")]
        row_ks: Option<PathBuf>,
        /// The smallest instead
        #[arg(long)]
        smallest: bool,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// Set the logits that top-k and then top-p drop from each row to minus infinity: logits.npy
    TopKTopP {
        /// The logits, with the vocabulary along the last axis
        logits: PathBuf,
        /// Keep the K largest of every row, and any that tie with the last of them; all if K is below 1
        #[arg(short, allow_negative_numbers = true)]
        k: Option<i64>,
        /// Each row's own k, as int32 or int64. One below 1 keeps all
        #[arg(long, value_name = "FILE", conflicts_with = "k")]
        row_ks: Option<PathBuf>,
        /// Keep the fewest largest of every row whose probabilities reach P
        #[arg(short, allow_negative_numbers = true, value_parser = probability)]
        p: Option<f32>,
        /// Each row's own p, as float32
        #[arg(long, value_name = "FILE", conflicts_with = "p")]
        row_ps: Option<PathBuf>,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// Group the slots of a mixture of experts by their ids: order.npy, inverse.npy, counts.npy
    Route {
        /// An expert id for each slot, as int32 or int64
        ids: PathBuf,
        /// N for the experts below N, or START..END. Slots with any other id are dropped
        #[arg(long, value_name = "RANGE", value_parser = experts)]
        experts: Range<i32>,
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
        /// The input: x.npy, x.npz:NAME, x.safetensors:NAME or `x.bin:DTYPE[DIMS]`
        x: PathBuf,
        #[command(flatten)]
        device: DeviceArgs,
    },
}

fn probability(text: &str) -> Result<f32, Box<dyn std::error::Error + Send + Sync>> {
    Ok(asc_ops::probability(text.parse()?)?)
}

fn experts(text: &str) -> Result<Range<i32>, &'static str> {
    let (start, end) = text.split_once("..").unwrap_or(("0", text));
    let range = start.parse().ok().zip(end.parse().ok()).map(|(start, end)| start..end);
    range
        .filter(|range| range.start >= 0 && !range.is_empty())
        .ok_or("expected a count such as 256, or a range such as 64..128")
}
