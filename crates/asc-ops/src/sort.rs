//! `argsort`, `sort` and `topk`. Tiles are sorted in one launch, and each further launch merges four runs into one.

use asc_runtime::{Device, Dtype, Tensor};

use crate::kernels::tile_len;
use crate::plan::{Slot, by_dtype, by_width, scalars};
use crate::{Error, MAX_AXIS, Plan};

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
    let rows = x.shape().split_last().map_or(&[][..], |(_, rows)| rows);
    if (ks.dtype(), ks.shape()) != (Dtype::I64, rows) {
        let given = format!("{} {:?}", asc_runtime::dtype_name(ks.dtype()), ks.shape());
        return Err(Error::Mismatch(format!("the k of each row must be int64 {rows:?}, not {given}")));
    }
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

        let mut plan = Self::new(device);
        let x = plan.input(dtype, shape);
        let row_ks = has_row_ks.then(|| plan.input(Dtype::I64, &dims[..position]));
        let dtypes = &[Dtype::I64, dtype][..1 + usize::from(request.wants_values)];
        if dims.contains(&0) {
            sort_tiles(dtype)?;
            for &dtype in dtypes {
                let nothing = plan.slot(dtype, &result_shape);
                plan.result(nothing, dtype, &result_shape);
            }
            return Ok(plan);
        }
        let rows = plan.transposed(x, dtype, [outer, len, inner])?;
        let sorted = plan.sort_rows(rows, dtype, outer * inner, len, request)?;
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
        x: Slot,
        dtype: Dtype,
        rows: usize,
        cols: usize,
        request: Request,
    ) -> Result<[Slot; 2], Error> {
        let Request { order, k, wants_values } = request;
        let (k, descending) = (k.unwrap_or(cols), order == Order::Descending);
        let mut runs: [Slot; 5] =
            self.launch(sort_tiles(dtype)?, &[x], scalars![rows, cols, k, descending, wants_values])?;
        let merge = by_width!(dtype; 1 merge_runs_b8, 2 merge_runs_b16, 4 merge_runs_b32, 8 merge_runs_b64);
        let mut span = tile_len(dtype.size());
        while span < cols {
            runs = self.launch(merge, &runs[..4], scalars![rows, cols, k, span, wants_values])?;
            span *= 4;
        }
        let [.., values, indices] = runs;
        Ok([indices, values])
    }
}

fn sort_tiles(dtype: Dtype) -> Result<&'static asc_kernel::Definition, Error> {
    by_dtype!(dtype;
        F16 sort_tiles_f16, BF16 sort_tiles_bf16, F32 sort_tiles_f32, F64 sort_tiles_f64,
        I16 sort_tiles_i16, I32 sort_tiles_i32, I64 sort_tiles_i64, U8 sort_tiles_u8
    )
}
