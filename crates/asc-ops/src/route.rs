//! `route`.

use std::ops::Range;

use asc_runtime::{Device, Dtype, Tensor, dtype_name};

use crate::kernels::{MOST_EXPERTS, ROUTED_TILE};
use crate::plan::scalars;
use crate::{Error, MAX_AXIS, Plan, check_length, kernels, tiling};

/// What [`route`] gives, all as `int64`. A slot is a position among the ids, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    /// The slots by expert, and within an expert in their input order. Then -1 for each slot that is dropped.
    pub order: Tensor,
    /// For each slot, its place in `order`, or -1 if it is dropped. It has the ids' shape.
    pub inverse: Tensor,
    /// How many slots each expert has.
    pub counts: Tensor,
}

/// Groups the slots of a mixture of experts by their `int32` or `int64` ids. Those with an id outside `experts` are dropped.
pub fn route(device: &Device, ids: &Tensor, experts: Range<i32>) -> Result<Routing, Error> {
    let results = Plan::route(device, ids.dtype(), ids.shape(), experts)?.run(&[ids])?;
    let [order, inverse, counts] = results.try_into().expect("the plan has three");
    Ok(Routing { order, inverse, counts })
}

impl<'a> Plan<'a> {
    /// The plan of [`route`]. Its results are the order, the inverse and the counts.
    pub fn route(device: &'a Device, dtype: Dtype, shape: &[usize], experts: Range<i32>) -> Result<Self, Error> {
        let (len, mut plan) = (check_length(shape)?, Self::new(device)?);
        let cores = tiling::routing_cores(device, len, experts.len());
        let is_few = cores == 1 && len <= ROUTED_TILE;
        let kernel = match (dtype, is_few) {
            (Dtype::I32, true) => kernels::route_few_i32().definition(),
            (Dtype::I64, true) => kernels::route_few_i64().definition(),
            (Dtype::I32, false) => kernels::route_many_i32().definition(),
            (Dtype::I64, false) => kernels::route_many_i64().definition(),
            _ => return Err(Error::Mismatch(format!("expert ids must be int32 or int64, not {}", dtype_name(dtype)))),
        };
        if !(0..=MAX_AXIS as i32).contains(&experts.start) || !(1..=MOST_EXPERTS).contains(&experts.len()) {
            let rule = format!("1 to {MOST_EXPERTS} ids, of which the first is in 0..={MAX_AXIS}");
            return Err(Error::Mismatch(format!("the experts must be {rule}, but are {experts:?}")));
        }
        let (ids, scalars) = (plan.input(dtype, shape), scalars![len, experts.start as usize, experts.len(), cores]);
        let [order, inverse, counts] = plan.launch(kernel, &[ids], &scalars[..scalars.len() - usize::from(is_few)])?;
        plan.result(order, Dtype::I64, &[len]);
        plan.result(inverse, Dtype::I64, shape);
        plan.result(counts, Dtype::I64, &[experts.len()]);
        Ok(plan)
    }
}
