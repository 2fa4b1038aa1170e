//! What the operators should give, by the standard library's stable sort, and awkward data to try them on.

use std::cmp::Ordering;

use asc_ops::{Order, Sorted};
use asc_runtime::{Dtype, Scalar, Tensor};
use fastrand::Rng;

pub const DTYPES: [Dtype; 8] = {
    use Dtype::*;
    [F16, BF16, F32, F64, I16, I32, I64, U8]
};

pub fn compare(a: Scalar, b: Scalar) -> Ordering {
    if !a.dtype().is_float() {
        return a.as_int().cmp(&b.as_int());
    }
    let (a, b) = (a.as_float(), b.as_float());
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

pub fn tensor(dtype: Dtype, shape: &[usize], elements: impl IntoIterator<Item = Scalar>) -> Tensor {
    let mut tensor = Tensor::zeros(dtype, shape).unwrap();
    let bytes: Vec<u8> =
        elements.into_iter().flat_map(|element| element.bits().to_le_bytes().into_iter().take(dtype.size())).collect();
    tensor.bytes_mut().copy_from_slice(&bytes);
    tensor
}

pub fn elements(x: &Tensor) -> Vec<Scalar> {
    (0..x.len()).map(|position| x.get(position)).collect()
}

pub fn topk(x: &Tensor, k: usize, axis: usize, order: Order) -> Sorted {
    let (all, len, inner) = (elements(x), x.shape()[axis], x.shape()[axis + 1..].iter().product::<usize>());
    let mut shape = x.shape().to_vec();
    shape[axis] = k;
    let mut sources = vec![(0, 0); shape.iter().product()];
    for row in 0..x.len() / len.max(1) {
        let at = |index: usize, len: usize| (row / inner * len + index) * inner + row % inner;
        let mut indices: Vec<usize> = (0..len).collect();
        indices.sort_by(|&a, &b| match order {
            Order::Ascending => compare(all[at(a, len)], all[at(b, len)]),
            Order::Descending => compare(all[at(b, len)], all[at(a, len)]),
        });
        indices[..k]
            .iter()
            .enumerate()
            .for_each(|(place, &index)| sources[at(place, k)] = (at(index, len), index as i64));
    }
    Sorted {
        values: tensor(x.dtype(), &shape, sources.iter().map(|&(source, _)| all[source])),
        indices: Tensor::new(&shape, &sources.iter().map(|&(_, index)| index).collect::<Vec<_>>()),
    }
}

/// Bit patterns at the edges of a type: zeros, subnormals, extremes, infinities and NaNs of both signs.
fn edges(dtype: Dtype) -> Vec<u64> {
    let sign = 1u64 << (dtype.bits() - 1);
    let infinity = if dtype.is_float() { Scalar::from_float(dtype, f64::INFINITY).bits() } else { sign >> 1 };
    let least_normal = 1 << infinity.trailing_zeros();
    [0, 1, 2, least_normal - 1, least_normal, infinity - 1, infinity, infinity + 1, sign - 2, sign - 1]
        .into_iter()
        .flat_map(|bits| [bits, bits | sign])
        .collect()
}

pub const FLAVOURS: usize = 9;

/// Data that takes each of the paths that depend on it.
pub fn awkward(rng: &mut Rng, dtype: Dtype, shape: &[usize], flavour: usize) -> Tensor {
    let (edges, len, base) = (edges(dtype), shape.iter().product::<usize>(), rng.u64(..));
    let spread = rng.u32(..dtype.bits());
    let mut draw = |position: usize| {
        let ordinary = Scalar::from_float(dtype, (rng.f64() - 0.4) * 200.0).bits();
        match flavour {
            0 => ordinary,
            1 => rng.u64(..),
            2 => *rng.choice(&edges).unwrap(),
            // Neighbours that differ only in the bits that a wide range drops.
            3 if rng.u8(..20) == 0 => *rng.choice(&edges).unwrap(),
            3 => base.wrapping_add(rng.u64(..40)),
            4 => base.wrapping_add(rng.u64(..) >> (63 - spread)),
            5 => rng.i64(-3..4) as u64,
            6 => Scalar::from_int(dtype, (position / 3) as i128).bits(),
            7 => Scalar::from_int(dtype, ((len - position) / 2) as i128).bits(),
            _ if rng.bool() => Scalar::from_float(dtype, f64::NEG_INFINITY).bits(),
            _ => ordinary,
        }
    };
    tensor(dtype, shape, (0..len).map(|position| Scalar::from_bits(dtype, draw(position))))
}
