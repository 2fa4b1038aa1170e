//! Runs every operator on the card and on the simulator.

use asc_ops::Order::{Ascending, Descending};
use asc_ops::{Error, Sorted};
use asc_runtime::Dtype::{BF16, F16, F32, F64, I16, I32, I64, U8};
use asc_runtime::{Device, Dtype, Scalar, Tensor, dtype_name};

use super::report::{Row, Verdict};

pub const EXPLANATION: &str = "Each runs on short and on long rows, of ordinary numbers and of awkward ones: ties, both \
    zeros, NaNs, infinities, subnormals and extremes. The results must have the same bits. In `top_k_top_p` alone, a \
    difference at the threshold may come from the last bits of `Exp`.";

pub const KEY_DTYPES: [Dtype; 8] = [F16, BF16, F32, F64, I16, I32, I64, U8];

/// Several rows share a tile, and a row takes several tiles.
const SHAPES: [[usize; 2]; 2] = [[70, 37], [3, 9001]];

type Operator = fn(&Device, &Tensor) -> Result<Vec<Tensor>, Error>;

/// Each with the dtypes that it takes.
const OPERATORS: [(&str, &[Dtype], Operator); 9] = [
    ("argsort", &KEY_DTYPES, |device, x| Ok(vec![asc_ops::argsort(device, x, -1, Ascending)?])),
    ("sort along axis 0", &KEY_DTYPES, |device, x| asc_ops::sort(device, x, 0, Descending).map(both)),
    ("topk", &KEY_DTYPES, |device, x| asc_ops::topk(device, x, 20, -1, Descending).map(both)),
    ("topk_by_row", &KEY_DTYPES, |device, x| asc_ops::topk_by_row(device, x, &row_ks(x), 30, Ascending).map(both)),
    ("unique", &KEY_DTYPES, |device, x| {
        let found = asc_ops::unique(device, x)?.trimmed();
        Ok(vec![found.values, found.inverse, found.counts])
    }),
    ("unique_by_key", &KEY_DTYPES, |device, x| {
        let kept = asc_ops::unique_by_key(device, x, &[x])?.trimmed();
        Ok([vec![kept.keys], kept.values].concat())
    }),
    ("unique_by_key_in_place", &KEY_DTYPES, |device, x| {
        let mut keys = x.clone();
        Ok(vec![asc_ops::unique_by_key_in_place(device, &mut keys, &mut [])?, keys])
    }),
    ("top_k_top_p", &[F16, BF16, F32], |device, x| {
        let (ks, ps) = (row_ks(x), Tensor::vector(&vec![0.9f32; x.shape()[0]]));
        [Some(&ks), None].into_iter().map(|ks| asc_ops::top_k_top_p(device, x, ks, Some(&ps))).collect()
    }),
    ("route", &[I32, I64], |device, x| {
        asc_ops::route(device, x, 2..66).map(|routing| vec![routing.order, routing.inverse, routing.counts])
    }),
];

fn both(Sorted { values, indices }: Sorted) -> Vec<Tensor> {
    vec![values, indices]
}

fn row_ks(x: &Tensor) -> Tensor {
    Tensor::vector(&(0..x.shape()[0] as i64).map(|row| 1 + 7 * row % 30).collect::<Vec<_>>())
}

fn inputs(dtype: Dtype) -> Vec<Tensor> {
    let mut rng = fastrand::Rng::with_seed(0);
    let specials = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let specials = specials.map(|value| Scalar::from_float(dtype, value).bits());
    let mut tensor = |shape: &[usize], is_awkward: bool| {
        let (mut tensor, mut bits) = (Tensor::zeros(dtype, shape).expect("it is small"), 0);
        for element in tensor.bytes_mut().chunks_exact_mut(dtype.size()) {
            bits = match rng.u8(..8) {
                0 => bits,
                _ if !is_awkward => Scalar::from_float(dtype, rng.f64() * 200.0 - 80.0).bits(),
                1 => specials[rng.usize(..specials.len())],
                2 => rng.u64(..4),
                _ => rng.u64(..),
            };
            element.copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        }
        tensor
    };
    SHAPES.iter().flat_map(|shape| [false, true].map(|is_awkward| tensor(shape, is_awkward))).collect()
}

pub fn compare(card: &Device, simulator: &Device, dtypes: &[Dtype]) -> impl Iterator<Item = Row> {
    dtypes.iter().flat_map(move |&dtype| {
        let inputs = inputs(dtype);
        OPERATORS.into_iter().filter(move |(_, taken, _)| taken.contains(&dtype)).map(move |(name, _, operator)| {
            let run = |device| inputs.iter().map(|x| operator(device, x)).collect::<Result<Vec<_>, _>>();
            Row::of(format!("{name}, {}", dtype_name(dtype)), (run(simulator), run(card)), judge)
        })
    })
}

fn judge(expected: Vec<Vec<Tensor>>, actual: Vec<Vec<Tensor>>) -> (String, String, Verdict) {
    for (input, (expected, actual)) in expected.iter().zip(&actual).enumerate() {
        if let Some((result, (a, b))) = expected.iter().zip(actual).enumerate().find(|(_, (a, b))| a != b) {
            let describe = |tensor: &Tensor| match (0..a.len().min(b.len())).find(|&at| a.get(at) != b.get(at)) {
                Some(at) => format!("input {input}, result {result}: element {at} is {}", tensor.get(at)),
                None => format!("input {input}, result {result}: the shape is {:?}", tensor.shape()),
            };
            return (describe(a), describe(b), Verdict::Failed);
        }
    }
    let elements = format!("{} elements", expected.iter().flatten().map(Tensor::len).sum::<usize>());
    (elements, "the same".into(), Verdict::Agrees)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bit_or_one_missing_element_is_a_failure() {
        let against =
            |card: &[f32]| judge(vec![vec![Tensor::vector(&[1.0f32, 0.0])]], vec![vec![Tensor::vector(card)]]);
        for (card, said) in [(&[1.0, -0.0][..], "element 1 is -0.0"), (&[1.0], "the shape is [1]")] {
            let (_, cell, verdict) = against(card);
            assert!(verdict == Verdict::Failed && cell.ends_with(said), "{cell}");
        }
    }
}
