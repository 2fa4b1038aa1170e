//! `op`: the built-in operators.

use std::path::{Path, PathBuf};

use asc_ir::Chip;
use asc_kernel::Element;
use asc_ops::{Order, Routing, Sorted};
use asc_runtime::{Device, Tensor, files};

use super::launch::{deliver, files_of_run, open_device, watch};
use crate::cli::{Operator, SortArgs};
use crate::failure::Result;
use crate::output::Console;

fn order(descending: bool) -> Order {
    if descending { Order::Descending } else { Order::Ascending }
}

fn both(Sorted { values, indices }: Sorted) -> Vec<Tensor> {
    vec![values, indices]
}

/// The tensors that it reads, as the command line names them.
fn inputs(operator: &Operator) -> Vec<&PathBuf> {
    match operator {
        Operator::Argsort(SortArgs { input, .. }) | Operator::Sort(SortArgs { input, .. }) => vec![&input.x],
        Operator::Topk { input, row_ks, .. } => [&input.x].into_iter().chain(row_ks).collect(),
        Operator::TopKTopP { logits, row_ks, row_ps, .. } => [logits].into_iter().chain(row_ks).chain(row_ps).collect(),
        Operator::UniqueByKey { keys, values, .. } => [keys].into_iter().chain(values).collect(),
        Operator::Route { ids: x, .. } | Operator::Unique { x, .. } => vec![x],
    }
}

/// The names of what [`apply`] gives, in its order.
fn result_names(operator: &Operator) -> Vec<String> {
    let names: &[&str] = match operator {
        Operator::Argsort(_) => &["indices"],
        Operator::Sort(_) | Operator::Topk { .. } => &["values", "indices"],
        Operator::TopKTopP { .. } => &["logits"],
        Operator::Route { .. } => &["order", "inverse", "counts"],
        Operator::Unique { .. } => &["values", "inverse", "counts"],
        Operator::UniqueByKey { values, .. } => {
            return ["keys".into()].into_iter().chain((0..values.len()).map(|at| format!("values{at}"))).collect();
        }
    };
    names.iter().map(|&name| name.to_owned()).collect()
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
    let (inputs, names) =
        (inputs(operator).into_iter().map(|path| files::file_of(path).into()), result_names(operator));
    files_of_run(inputs.collect(), &names, args, console).check()?;
    let results: Vec<_> = names.into_iter().zip(watch(device, console, || apply(operator, device))?).collect();
    let count = matches!(operator, Operator::UniqueByKey { .. } | Operator::Unique { .. }).then(|| results[0].1.len());
    deliver(&results, count, device, args, console)
}

fn apply(operator: &Operator, device: &Device) -> Result<Vec<Tensor>> {
    Ok(match operator {
        Operator::Argsort(SortArgs { input, descending, .. }) => {
            vec![asc_ops::argsort(device, &files::read(&input.x)?, input.axis, order(*descending))?]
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
            vec![asc_ops::top_k_top_p(device, &logits, ks.as_ref(), ps.as_ref())?]
        }
        Operator::Route { ids, experts, .. } => {
            let Routing { order, inverse, counts } = asc_ops::route(device, &files::read(ids)?, experts.clone())?;
            vec![order, inverse, counts]
        }
        Operator::UniqueByKey { keys, values, .. } => {
            let (keys, values) = (
                files::read(keys)?,
                values.iter().map(|path| files::read(path)).collect::<std::result::Result<Vec<_>, _>>()?,
            );
            let kept = asc_ops::unique_by_key(device, &keys, &values.iter().collect::<Vec<_>>())?.trimmed();
            [kept.keys].into_iter().chain(kept.values).collect()
        }
        Operator::Unique { x, .. } => {
            let found = asc_ops::unique(device, &files::read(x)?)?.trimmed();
            vec![found.values, found.inverse, found.counts]
        }
    })
}
