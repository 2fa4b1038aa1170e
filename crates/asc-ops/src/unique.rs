//! `unique_by_key` and `unique`. One launch marks the first key of each run, and each array is then compacted by those marks.

use asc_runtime::{Device, Dtype, Tensor};

use crate::plan::{Given, Slot, by_dtype, by_width, scalars};
use crate::sort::Request;
use crate::{Error, Order, Plan, check_length, kernels};

/// What [`unique_by_key`] gives. Each tensor is as long as the input, but only its first `count` elements are set.
#[derive(Clone, Debug, PartialEq)]
pub struct UniqueByKey {
    /// The first key of each run.
    pub keys: Tensor,
    /// That position's element of each value array.
    pub values: Vec<Tensor>,
    /// How many runs there are: one `int64`, left on the device.
    pub count: Tensor,
}

/// What [`unique`] gives. `values` and `counts` are as long as the input, but only their first `count` elements are set.
#[derive(Clone, Debug, PartialEq)]
pub struct Unique {
    /// The distinct values, ascending.
    pub values: Tensor,
    /// For each element of the input, its position in `values`, as `int64` in the input's shape.
    pub inverse: Tensor,
    /// How often each value occurs, as `int64`.
    pub counts: Tensor,
    /// How many distinct values there are: one `int64`, left on the device.
    pub count: Tensor,
}

fn read_count(count: &Tensor) -> [usize; 1] {
    [count.as_slice::<i64>()[0] as usize]
}

impl UniqueByKey {
    /// Reads the count, and cuts the tensors to it.
    pub fn trimmed(self) -> Self {
        let shape = read_count(&self.count);
        Self {
            keys: self.keys.reshaped(&shape),
            values: self.values.into_iter().map(|values| values.reshaped(&shape)).collect(),
            ..self
        }
    }
}

impl Unique {
    /// Reads the count, and cuts the tensors to it.
    pub fn trimmed(self) -> Self {
        let shape = read_count(&self.count);
        Self { values: self.values.reshaped(&shape), counts: self.counts.reshaped(&shape), ..self }
    }
}

/// Keeps the first key of each run of equal neighbours, and that position of each value array.
///
/// Tensors are taken in row-major order, whatever their shape. Keys are compared by `==`, so every NaN is kept.
pub fn unique_by_key(device: &Device, keys: &Tensor, values: &[&Tensor]) -> Result<UniqueByKey, Error> {
    let arrays = [&[keys], values].concat();
    let layouts: Vec<_> = arrays.iter().map(|array| (array.dtype(), array.shape())).collect();
    let mut values = Plan::unique_by_key(device, &layouts)?.run(&arrays)?;
    let (count, keys) = (values.remove(0), values.remove(0));
    Ok(UniqueByKey { keys, values, count })
}

/// [`unique_by_key`] that moves what it keeps to the front of each tensor and leaves the rest as it was. Gives the count.
pub fn unique_by_key_in_place(device: &Device, keys: &mut Tensor, values: &mut [&mut Tensor]) -> Result<Tensor, Error> {
    let arrays: Vec<&mut Tensor> = std::iter::once(keys).chain(values.iter_mut().map(|array| &mut **array)).collect();
    let plan =
        Plan::compaction(device, &arrays.iter().map(|array| (array.dtype(), array.shape())).collect::<Vec<_>>(), true)?;
    Ok(plan.run_on(arrays.into_iter().map(Given::Exclusive).collect())?.remove(0))
}

/// The distinct values of `x`, where each element went, and how often each occurs.
///
/// As in NumPy, all NaNs are one value. Of values that tie, the first in `x` stands for all.
pub fn unique(device: &Device, x: &Tensor) -> Result<Unique, Error> {
    let [count, values, inverse, counts] =
        Plan::unique(device, x.dtype(), x.shape())?.run(&[x])?.try_into().expect("the plan has four");
    Ok(Unique { values, inverse, counts, count })
}

impl<'a> Plan<'a> {
    /// The plan of [`unique_by_key`], for the keys and then each value array. Its results are the count, and then those.
    pub fn unique_by_key(device: &'a Device, arrays: &[(Dtype, &[usize])]) -> Result<Self, Error> {
        Self::compaction(device, arrays, false)
    }

    fn compaction(device: &'a Device, arrays: &[(Dtype, &[usize])], is_in_place: bool) -> Result<Self, Error> {
        let &(key_dtype, key_shape) = arrays.first().ok_or_else(|| Error::Mismatch("there are no keys".into()))?;
        let len = check_length(key_shape)?;
        if let Some(other) = arrays.iter().position(|(_, shape)| check_length(shape).ok() != Some(len)) {
            return Err(Error::Mismatch(format!(
                "there are {len} keys, but value array {} has shape {:?}",
                other - 1,
                arrays[other].1
            )));
        }
        let mut plan = Self::new(device)?;
        let inputs: Vec<_> = arrays.iter().map(|&(dtype, shape)| plan.input(dtype, shape)).collect();
        let marks = plan.mark_runs(inputs[0], key_dtype, len, false)?;
        for (position, (input, &(dtype, _))) in inputs.into_iter().zip(arrays).enumerate() {
            let [kept, count] = plan.compact(marks, input, dtype, len)?;
            if position == 0 {
                plan.result(count, Dtype::I64, &[]);
            }
            if is_in_place {
                // Cores would overwrite what others have yet to read, so the result is copied back afterwards.
                let kernel = by_width!(dtype; 1 copy_first_b8, 2 copy_first_b16, 4 copy_first_b32, 8 copy_first_b64);
                let [] = plan.launch(kernel, &[kept, count, input], scalars![len])?;
            } else {
                plan.result(kept, dtype, &[len]);
            }
        }
        Ok(plan)
    }

    /// The plan of [`unique`]. Its results are the count, the values, the inverse and the counts.
    pub fn unique(device: &'a Device, dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        let (len, mut plan) = (check_length(shape)?, Self::new(device)?);
        let x = plan.input(dtype, shape);
        let sort = |plan: &mut Self, x, dtype| match len {
            0 => Ok([plan.slot(Dtype::I64, &[0]), plan.slot(dtype, &[0])]),
            _ => plan.sort_rows(
                device,
                x,
                dtype,
                1,
                len,
                Request { order: Order::Ascending, k: None, wants_values: true },
            ),
        };
        let [origins, sorted] = sort(&mut plan, x, dtype)?;
        let marks @ [bits, tallies] = plan.mark_runs(sorted, dtype, len, true)?;
        let [values, count] = plan.compact(marks, sorted, dtype, len)?;
        let [starts, tagged] =
            plan.launch(kernels::number_runs().definition(), &[bits, tallies, origins], scalars![len])?;
        // The chip cannot scatter, so each run's number is sorted back to where its element came from.
        let [_, restored] = sort(&mut plan, tagged, Dtype::I64)?;
        let [inverse, counts] =
            plan.launch(kernels::finish_unique().definition(), &[restored, starts, count], scalars![len])?;
        plan.result(count, Dtype::I64, &[]);
        plan.result(values, dtype, &[len]);
        plan.result(inverse, Dtype::I64, shape);
        plan.result(counts, Dtype::I64, &[len]);
        Ok(plan)
    }

    /// Gives a bit for each key, and how many bits each block set.
    fn mark_runs(&mut self, keys: Slot, dtype: Dtype, len: usize, nans_tie: bool) -> Result<[Slot; 2], Error> {
        let kernel = by_dtype!(dtype;
            F16 mark_runs_f16, BF16 mark_runs_bf16, F32 mark_runs_f32, F64 mark_runs_f64,
            I16 mark_runs_i16, I32 mark_runs_i32, I64 mark_runs_i64, U8 mark_runs_u8
        );
        self.launch(kernel?, &[keys], scalars![len, nans_tie])
    }

    /// Gives the marked elements, and their number.
    fn compact(
        &mut self,
        [bits, tallies]: [Slot; 2],
        array: Slot,
        dtype: Dtype,
        len: usize,
    ) -> Result<[Slot; 2], Error> {
        let kernel = by_width!(dtype; 1 compact_b8, 2 compact_b16, 4 compact_b32, 8 compact_b64);
        self.launch(kernel, &[bits, tallies, array], scalars![len])
    }
}
