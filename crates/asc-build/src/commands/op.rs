//! `op`: the built-in operators.

use std::path::Path;

use asc_ir::Chip;
use asc_kernel::Element;
use asc_ops::{Order, Routing, Sorted};
use asc_runtime::{Device, Tensor, files};

use super::launch::{deliver, open_device, watch};
use crate::cli::{Operator, SortArgs};
use crate::failure::Result;
use crate::output::Console;

fn order(descending: bool) -> Order {
    if descending { Order::Descending } else { Order::Ascending }
}

fn named<const N: usize>(results: [(&str, Tensor); N]) -> Vec<(String, Tensor)> {
    results.map(|(name, tensor)| (name.to_owned(), tensor)).into()
}

fn both(Sorted { values, indices }: Sorted) -> Vec<(String, Tensor)> {
    named([("values", values), ("indices", indices)])
}

/// A value for each row of `x`: those of a file, or one for all.
fn per_row<T: Element>(x: &Tensor, for_all: Option<T>, file: Option<&Path>) -> Result<Option<Tensor>> {
    let rows = x.shape().split_last().map_or(&[][..], |(_, rows)| rows);
    let repeated =
        for_all.filter(|_| !x.is_empty()).map(|value| Tensor::new(rows, &vec![value; rows.iter().product()]));
    Ok(file.map(files::read).transpose()?.or(repeated))
}

pub fn op(operator: &Operator, chip: Chip, console: Console) -> Result {
    let (Operator::Argsort(SortArgs { device: args, .. })
    | Operator::Sort(SortArgs { device: args, .. })
    | Operator::Topk { device: args, .. }
    | Operator::TopKTopP { device: args, .. }
    | Operator::Route { device: args, .. }
    | Operator::UniqueByKey { device: args, .. }
    | Operator::Unique { device: args, .. }) = operator;
    let device = &open_device(args, chip)?;
    let results = watch(device, console, || apply(operator, device))?;
    let count = matches!(operator, Operator::UniqueByKey { .. } | Operator::Unique { .. }).then(|| results[0].1.len());
    deliver(&results, count, device, args, console)
}

fn apply(operator: &Operator, device: &Device) -> Result<Vec<(String, Tensor)>> {
    Ok(match operator {
        Operator::Argsort(SortArgs { input, descending, .. }) => {
            named([("indices", asc_ops::argsort(device, &files::read(&input.x)?, input.axis, order(*descending))?)])
        }
        Operator::Sort(SortArgs { input, descending, .. }) => {
            both(asc_ops::sort(device, &files::read(&input.x)?, input.axis, order(*descending))?)
        }
        Operator::Topk { input, k, smallest, row_ks: Some(ks), .. } => {
            both(asc_ops::topk_by_row(device, &files::read(&input.x)?, &files::read(ks)?, *k, order(!smallest))?)
        }
        Operator::Topk { input, k, smallest, .. } => {
            both(asc_ops::topk(device, &files::read(&input.x)?, *k, input.axis, order(!smallest))?)
        }
        Operator::TopKTopP { logits, k, row_ks, p, row_ps, .. } => {
            let logits = files::read(logits)?;
            let ks = per_row(&logits, *k, row_ks.as_deref())?;
            let ps = per_row(&logits, *p, row_ps.as_deref())?;
            named([("logits", asc_ops::top_k_top_p(device, &logits, ks.as_ref(), ps.as_ref())?)])
        }
        Operator::Route { ids, experts, .. } => {
            let Routing { order, inverse, counts } = asc_ops::route(device, &files::read(ids)?, experts.clone())?;
            named([("order", order), ("inverse", inverse), ("counts", counts)])
        }
        Operator::UniqueByKey { keys, values, .. } => {
            let (keys, values) = (
                files::read(keys)?,
                values.iter().map(|path| files::read(path)).collect::<std::result::Result<Vec<_>, _>>()?,
            );
            let kept = asc_ops::unique_by_key(device, &keys, &values.iter().collect::<Vec<_>>())?.trimmed();
            let values =
                kept.values.into_iter().enumerate().map(|(position, values)| (format!("values{position}"), values));
            named([("keys", kept.keys)]).into_iter().chain(values).collect()
        }
        Operator::Unique { x, .. } => {
            let found = asc_ops::unique(device, &files::read(x)?)?.trimmed();
            named([("values", found.values), ("inverse", found.inverse), ("counts", found.counts)])
        }
    })
}
