//! `argsort`, `sort` and `topk`. One launch sorts the rows, between transposes if the axis is not the last.

use asc_kernel::Definition;
use asc_runtime::{Device, Dtype, Tensor};

use crate::kernels::tile_len;
use crate::plan::{Slot, by_dtype, by_width, scalars};
use crate::{Error, MAX_AXIS, Plan, check_per_row, tiling};

/// Which end comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest, with NaN last.
    Ascending,
    /// The largest, with NaN first.
    Descending,
}

/// What [`sort`] and [`topk`] give.
#[derive(Clone, Debug, PartialEq)]
pub struct Sorted {
    /// The input's own elements, bit for bit.
    pub values: Tensor,
    /// Where each came from along the axis, as `int64`.
    pub indices: Tensor,
}

/// The indices that would sort `x` along `axis`, which counts from the end if it is negative.
pub fn argsort(device: &Device, x: &Tensor, axis: isize, order: Order) -> Result<Tensor, Error> {
    Ok(Plan::argsort(device, x.dtype(), x.shape(), axis, order)?.run(&[x])?.remove(0))
}

/// Sorts `x` along `axis`.
pub fn sort(device: &Device, x: &Tensor, axis: isize, order: Order) -> Result<Sorted, Error> {
    Plan::sort(device, x.dtype(), x.shape(), axis, order)?.run(&[x]).map(sorted)
}

/// The first `k` of what [`sort`] would give: the largest for [`Order::Descending`], with ties to the lower index.
pub fn topk(device: &Device, x: &Tensor, k: usize, axis: isize, order: Order) -> Result<Sorted, Error> {
    Plan::topk(device, x.dtype(), x.shape(), k, axis, order)?.run(&[x]).map(sorted)
}

/// [`topk`] along the last axis, with an `int64` k for each row that stays on the device.
///
/// Rows of the result have `most` elements. After a row's own k, its indices are -1 and its values 0.
pub fn topk_by_row(device: &Device, x: &Tensor, ks: &Tensor, most: usize, order: Order) -> Result<Sorted, Error> {
    check_per_row("k", ks, &[Dtype::I64], x)?;
    Plan::topk_by_row(device, x.dtype(), x.shape(), most, order)?.run(&[x, ks]).map(sorted)
}

fn sorted(results: Vec<Tensor>) -> Sorted {
    let [indices, values] = results.try_into().expect("the plan has both");
    Sorted { values, indices }
}

/// What to do to each row.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub order: Order,
    /// How many to keep; all if unset.
    pub k: Option<usize>,
    pub wants_values: bool,
}

impl<'a> Plan<'a> {
    /// The plan of [`argsort`]. Its result is the indices.
    pub fn argsort(
        device: &'a Device,
        dtype: Dtype,
        shape: &[usize],
        axis: isize,
        order: Order,
    ) -> Result<Self, Error> {
        Self::along_axis(device, dtype, shape, axis, Request { order, k: None, wants_values: false }, false)
    }

    /// The plan of [`sort`]. Its results are the indices and the values.
    pub fn sort(device: &'a Device, dtype: Dtype, shape: &[usize], axis: isize, order: Order) -> Result<Self, Error> {
        Self::along_axis(device, dtype, shape, axis, Request { order, k: None, wants_values: true }, false)
    }

    /// The plan of [`topk`]. Its results are the indices and the values.
    pub fn topk(
        device: &'a Device,
        dtype: Dtype,
        shape: &[usize],
        k: usize,
        axis: isize,
        order: Order,
    ) -> Result<Self, Error> {
        Self::along_axis(device, dtype, shape, axis, Request { order, k: Some(k), wants_values: true }, false)
    }

    /// The plan of [`topk_by_row`], for `x` and the ks. Its results are the indices and the values.
    pub fn topk_by_row(
        device: &'a Device,
        dtype: Dtype,
        shape: &[usize],
        most: usize,
        order: Order,
    ) -> Result<Self, Error> {
        Self::along_axis(device, dtype, shape, -1, Request { order, k: Some(most), wants_values: true }, true)
    }

    fn along_axis(
        device: &'a Device,
        dtype: Dtype,
        shape: &[usize],
        axis: isize,
        request: Request,
        has_row_ks: bool,
    ) -> Result<Self, Error> {
        // A 0-D tensor is sorted as one of a single element.
        let dims = if shape.is_empty() { &[1] } else { shape };
        let position = if axis < 0 { dims.len().checked_sub(axis.unsigned_abs()) } else { Some(axis as usize) };
        let position =
            position.filter(|&position| position < dims.len()).ok_or(Error::Axis { axis, rank: shape.len() })?;
        let product = |dims: &[usize]| dims.iter().fold(1usize, |product, &dim| product.saturating_mul(dim));
        let (outer, len, inner) = (product(&dims[..position]), dims[position], product(&dims[position + 1..]));
        let k = request.k.map_or(Ok(len), |k| if (1..=len).contains(&k) { Ok(k) } else { Err(Error::K { k, len }) })?;
        let mut result_shape = shape.to_vec();
        result_shape.get_mut(position).into_iter().for_each(|dim| *dim = k);

        let mut plan = Self::new(device)?;
        let x = plan.input(dtype, shape);
        let row_ks = has_row_ks.then(|| plan.input(Dtype::I64, &dims[..position]));
        let dtypes = &[Dtype::I64, dtype][..1 + usize::from(request.wants_values)];
        if dims.contains(&0) {
            sort_short_rows(dtype)?;
            for &dtype in dtypes {
                let nothing = plan.slot(dtype, &result_shape);
                plan.result(nothing, dtype, &result_shape);
            }
            return Ok(plan);
        }
        let rows = plan.transposed(x, dtype, [outer, len, inner])?;
        let sorted = plan.sort_rows(device, rows, dtype, outer * inner, len, request)?;
        for ((slot, &dtype), is_indices) in sorted.into_iter().zip(dtypes).zip([true, false]) {
            if let Some(row_ks) = row_ks {
                let kernel = by_width!(dtype; 1 fill_tails_b8, 2 fill_tails_b16, 4 fill_tails_b32, 8 fill_tails_b64);
                let [] = plan.launch(kernel, &[row_ks, slot], scalars![outer, k, is_indices])?;
            }
            let slot = plan.transposed(slot, dtype, [outer, inner, k])?;
            plan.result(slot, dtype, &result_shape);
        }
        Ok(plan)
    }

    /// Swaps the last two of three axes.
    fn transposed(&mut self, x: Slot, dtype: Dtype, [outer, rows, cols]: [usize; 3]) -> Result<Slot, Error> {
        if rows.max(cols) > MAX_AXIS {
            return Err(Error::TooLong(rows.max(cols)));
        }
        if rows == 1 || cols == 1 {
            return Ok(x);
        }
        let kernel = by_width!(dtype; 1 transpose_b8, 2 transpose_b16, 4 transpose_b32, 8 transpose_b64);
        self.launch(kernel, &[x], scalars![outer, rows, cols]).map(|[swapped]| swapped)
    }

    /// Sorts each of `rows` rows, none of them empty. Gives the indices and the values.
    pub(crate) fn sort_rows(
        &mut self,
        device: &Device,
        x: Slot,
        dtype: Dtype,
        rows: usize,
        cols: usize,
        request: Request,
    ) -> Result<[Slot; 2], Error> {
        let Request { order, k, wants_values } = request;
        let (k, descending) = (k.unwrap_or(cols), order == Order::Descending);
        let (cores, is_short) = (tiling::cores(device, rows * cols), cols <= tile_len(dtype.size()));
        let span = tiling::span(dtype, rows, cols, cores);
        let is_worth_selecting = wants_values && tiling::is_worth_selecting(dtype, rows, cols, k, cores);
        let [values, indices] = match select_best(dtype) {
            Ok(kernel) if is_worth_selecting => {
                let segments = tiling::segments(rows, cols, cores);
                self.launch(kernel, &[x], scalars![rows, cols, k, segments, span, cores, descending])
            }
            _ if is_short => {
                self.launch(sort_short_rows(dtype)?, &[x], scalars![rows, cols, k, descending, wants_values])
            }
            _ => {
                let are_whole = tiling::are_whole(dtype, rows, cols, cores);
                let scalars = scalars![rows, cols, k, span, are_whole, cores, descending, wants_values];
                self.launch(sort_long_rows(dtype)?, &[x], scalars)
            }
        }?;
        Ok([indices, values])
    }
}

fn sort_short_rows(dtype: Dtype) -> Result<&'static Definition, Error> {
    by_dtype!(dtype;
        F16 sort_short_rows_f16, BF16 sort_short_rows_bf16, F32 sort_short_rows_f32, F64 sort_short_rows_f64,
        I16 sort_short_rows_i16, I32 sort_short_rows_i32, I64 sort_short_rows_i64, U8 sort_short_rows_u8
    )
}

fn sort_long_rows(dtype: Dtype) -> Result<&'static Definition, Error> {
    by_dtype!(dtype;
        F16 sort_long_rows_f16, BF16 sort_long_rows_bf16, F32 sort_long_rows_f32, F64 sort_long_rows_f64,
        I16 sort_long_rows_i16, I32 sort_long_rows_i32, I64 sort_long_rows_i64, U8 sort_long_rows_u8
    )
}

fn select_best(dtype: Dtype) -> Result<&'static Definition, Error> {
    by_dtype!(dtype;
        F16 select_best_f16, BF16 select_best_bf16, F32 select_best_f32,
        I16 select_best_i16, I32 select_best_i32, I64 select_best_i64, U8 select_best_u8
    )
}
