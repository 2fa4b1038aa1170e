//! `route`.

use std::ops::Range;

use asc_runtime::{Device, Dtype, Tensor, dtype_name};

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
        let kernel = match dtype {
            Dtype::I32 => kernels::route_slots_i32().definition(),
            Dtype::I64 => kernels::route_slots_i64().definition(),
            _ => return Err(Error::Mismatch(format!("expert ids must be int32 or int64, not {}", dtype_name(dtype)))),
        };
        if experts.start < 0 || experts.is_empty() || experts.end as usize > MAX_AXIS {
            return Err(Error::Mismatch(format!(
                "the experts must be a range within 0..{MAX_AXIS} that is not empty, but are {experts:?}"
            )));
        }
        let (len, mut plan) = (check_length(shape)?, Self::new(device));
        let (ids, cores) = (plan.input(dtype, shape), tiling::cores(device, len));
        let span = tiling::span(dtype, 1, len.max(1), cores);
        let scalars = scalars![len, experts.start as usize, experts.len(), span, cores];
        let [order, inverse, counts] = plan.launch(kernel, &[ids], scalars)?;
        plan.result(order, Dtype::I64, &[len]);
        plan.result(inverse, Dtype::I64, shape);
        plan.result(counts, Dtype::I64, &[experts.len()]);
        Ok(plan)
    }
}
