//! Examples from Paddle's and Thrust's documentation, faults that other sorts have shipped, and real data.

use asc_kernel::prelude::*;
use asc_ops::Order::{Ascending, Descending};
use asc_ops::kernels::{Equivalence, unique_by_key};
use asc_ops::{Error, Order};
use asc_runtime::{Device, Dtype, Tensor, Via, files};

use crate::reference;

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

fn argsort(x: &Tensor, axis: isize, order: Order) -> Vec<i64> {
    asc_ops::argsort(&Device::simulator(), x, axis, order).unwrap().as_slice().to_vec()
}

fn top(device: &Device, x: &Tensor, k: usize) -> Vec<i64> {
    asc_ops::topk(device, x, k, -1, Descending).unwrap().indices.as_slice().to_vec()
}

#[test]
fn paddles_example_along_each_axis() {
    let x = Tensor::new(
        &[2, 3, 4],
        &[5, 8, 9, 5, 0, 0, 1, 7, 6, 9, 2, 4, 5, 2, 4, 2, 4, 7, 7, 9, 1, 7, 0, 6].map(|x| x as f32),
    );
    assert_eq!(argsort(&x, -1, Ascending), [0, 3, 1, 2, 0, 1, 2, 3, 2, 3, 0, 1, 1, 3, 2, 0, 0, 1, 2, 3, 2, 0, 3, 1]);
    assert_eq!(argsort(&x, 0, Ascending), [0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 1]);
    assert_eq!(argsort(&x, 1, Ascending), [1, 1, 1, 2, 0, 0, 2, 0, 2, 2, 0, 1, 2, 0, 2, 0, 1, 1, 0, 2, 0, 2, 1, 1]);
}

#[test]
fn ties_keep_their_order_in_both_directions() {
    let expected: Vec<i64> = (1..80).step_by(2).chain((0..80).step_by(2)).collect();
    assert_eq!(argsort(&Tensor::vector(&[1f32, 0.0].repeat(40)), -1, Ascending), expected);
    assert_eq!(argsort(&Tensor::vector(&[2i32, 1, 2, 1, 2]), -1, Descending), [0, 2, 4, 1, 3]);
    assert_eq!(argsort(&Tensor::vector(&[0f32, -0.0, 0.0, -0.0]), -1, Descending), [0, 1, 2, 3]);
}

#[test]
fn nan_is_the_largest_whatever_its_sign() {
    let x = Tensor::vector(&[1.0, NAN, -INF, -NAN, INF, 0.0, NAN]);
    assert_eq!(argsort(&x, 0, Ascending), [2, 5, 0, 4, 1, 3, 6]);
    assert_eq!(argsort(&x, 0, Descending), [1, 3, 6, 4, 0, 5, 2]);
    assert_eq!(
        asc_ops::sort(&Device::simulator(), &x, 0, Ascending).unwrap().values,
        Tensor::vector(&[-INF, 0.0, 1.0, INF, NAN, -NAN, NAN])
    );
    let x = Tensor::vector(&[3.0, NAN, -1.0, INF, 0.0]);
    assert_eq!((argsort(&x, 0, Ascending), argsort(&x, 0, Descending)), (vec![2, 4, 0, 3, 1], vec![1, 3, 0, 4, 2]));
}

#[test]
fn subnormals_and_wide_integers_are_exact() {
    assert_eq!(argsort(&Tensor::vector(&[1e-45f32, 0.0, -1e-45]), 0, Ascending), [2, 1, 0]);
    assert_eq!(argsort(&Tensor::vector(&[16_777_217, 16_777_216, i64::MAX, i64::MIN]), 0, Ascending), [3, 1, 0, 2]);
    assert_eq!(argsort(&Tensor::vector(&[(1 << 53) + 1, 1 << 53, i64::MIN, i64::MAX]), 0, Ascending), [2, 1, 0, 3]);
}

#[test]
fn a_mostly_masked_row_one_past_a_tile() {
    let masked = |finite: usize| (0..8193).map(move |col| if col < finite { col as f32 + 1.0 } else { -INF });
    let best =
        asc_ops::topk(&Device::simulator(), &Tensor::vector(&masked(2).collect::<Vec<_>>()), 4, 0, Descending).unwrap();
    assert_eq!(
        (best.values.as_slice::<f32>(), best.indices.as_slice::<i64>()),
        (&[2.0, 1.0, -INF, -INF][..], &[1, 0, 2, 3][..])
    );
    let x = Tensor::new(&[128, 8193], &(1..=128).flat_map(masked).collect::<Vec<_>>());
    let expected: Vec<i64> = (1..=128).flat_map(|finite| (0..finite).rev().chain(finite..512)).collect();
    assert_eq!(top(&Device::simulator(), &x, 512), expected);
}

#[test]
fn the_winner_of_a_tie_does_not_depend_on_the_tiling() {
    let row: Vec<f32> = (0..20_000).map(|col| f32::from(col == 19_999)).collect();
    for (cores, rows) in [1, 5, 40].into_iter().flat_map(|cores| [(cores, 1), (cores, 3)]) {
        let x = Tensor::new(&[rows, 20_000], &row.repeat(rows));
        assert_eq!(top(&Device::simulator().cores(cores), &x, 4), [19_999, 0, 1, 2].repeat(rows));
    }
}

#[test]
fn padding_never_beats_a_real_extreme() {
    assert_eq!(top(&Device::simulator(), &Tensor::vector(&[-INF, 5.0, -INF, f32::MIN]), 4), [1, 3, 0, 2]);
    assert_eq!(argsort(&Tensor::vector(&[INF, 1.0, 3.4e38]), 0, Ascending), [1, 2, 0]);
}

#[test]
fn indices_are_not_rounded_to_the_keys_type() {
    let mut x = [f16::ZERO; 4096];
    (x[2049], x[4095]) = (f16::ONE, f16::from_f32(2.0));
    assert_eq!(top(&Device::simulator(), &Tensor::vector(&x), 2), [4095, 2049]);
}

/// The output is exactly 30 elements, so a write beyond it would be a fault.
#[test]
fn nothing_is_written_past_k() {
    let counting = |values: &mut dyn Iterator<Item = u8>| values.map(f16::from).collect::<Vec<_>>().repeat(3);
    for cores in [1, 48] {
        let best = asc_ops::topk(
            &Device::simulator().cores(cores),
            &Tensor::new(&[3, 40], &counting(&mut (0..40))),
            10,
            -1,
            Descending,
        )
        .unwrap();
        assert_eq!(best.values, Tensor::new(&[3, 10], &counting(&mut (30..40).rev())));
    }
}

#[test]
fn scalars_and_empty_tensors_keep_their_shape() {
    let device = Device::simulator();
    for axis in [0, -1] {
        let sorted = asc_ops::sort(&device, &Tensor::new(&[], &[5f32]), axis, Ascending).unwrap();
        assert_eq!((sorted.values, sorted.indices), (Tensor::new(&[], &[5f32]), Tensor::new(&[], &[0i64])));
    }
    for shape in [&[0][..], &[2, 0], &[0, 3]] {
        assert_eq!(asc_ops::argsort(&device, &Tensor::new::<f32>(shape, &[]), -1, Ascending).unwrap().shape(), shape);
    }
    assert_eq!(
        asc_ops::topk(&device, &Tensor::new::<f32>(&[0, 3], &[]), 1, -1, Descending).unwrap().values.shape(),
        [0, 1]
    );
}

#[test]
fn bad_requests_are_refused() {
    let (device, x) = (Device::simulator(), Tensor::new(&[2, 3], &[0f32; 6]));
    for (x, axis) in [(&x, 2), (&x, -3), (&Tensor::new(&[], &[5f32]), 1), (&Tensor::new::<f32>(&[2, 0], &[]), 5)] {
        assert!(matches!(asc_ops::argsort(&device, x, axis, Ascending), Err(Error::Axis { .. })));
    }
    for (x, k) in [(&x, 0), (&x, 4), (&Tensor::new::<f32>(&[2, 0], &[]), 1)] {
        assert!(matches!(asc_ops::topk(&device, x, k, -1, Descending), Err(Error::K { .. })));
    }
    assert!(matches!(asc_ops::argsort(&device, &Tensor::vector(&[1i8]), 0, Ascending), Err(Error::Dtype(Dtype::I8))));
    assert!(matches!(asc_ops::unique_by_key(&device, &x, &[&Tensor::vector(&[1u8])]), Err(Error::Mismatch(_))));
}

#[test]
fn thrusts_example_with_zipped_values() {
    let keys = Tensor::vector(&[1i32, 1, 2, 2, 2, 3, 3, 3]);
    let floats = Tensor::vector(&[-0.01f32, 1.1, -0.07, 2.1, 5.2, -0.08, 3.2, 5.1]);
    let kept =
        asc_ops::unique_by_key(&Device::simulator(), &keys, &[&floats, &Tensor::vector(&[4i32, 1, 7, 2, 6, 8, 3, 5])])
            .unwrap()
            .trimmed();
    assert_eq!((kept.keys, kept.count), (Tensor::vector(&[1i32, 2, 3]), Tensor::new(&[], &[3i64])));
    assert_eq!(kept.values, [Tensor::vector(&[-0.01f32, -0.07, -0.08]), Tensor::vector(&[4i32, 7, 8])]);
}

#[test]
fn unique_by_key_compares_as_equality_does_and_only_real_lanes() {
    for seed in 0..4 {
        let device = Device::simulator().hostile(seed);
        let kept = asc_ops::unique_by_key(
            &device,
            &Tensor::vector(&[0i32, 0, 0, 7, 0]),
            &[&Tensor::vector(&[10i32, 11, 12, 13, 14])],
        )
        .unwrap()
        .trimmed();
        assert_eq!((kept.keys, &kept.values[0]), (Tensor::vector(&[0i32, 7, 0]), &Tensor::vector(&[10i32, 13, 14])));
        let kept = asc_ops::unique_by_key(&device, &Tensor::vector(&[NAN, NAN, -0.0, 0.0]), &[]).unwrap().trimmed();
        assert_eq!(kept.keys, Tensor::vector(&[NAN, NAN, -0.0]));
    }
}

#[test]
fn a_kernel_can_bring_its_own_predicate() {
    #[device]
    struct SameDecade;

    #[device]
    impl Equivalence<f32> for SameDecade {
        fn holds(self, previous: Tile<f32>, current: Tile<f32>) -> Mask {
            (previous / 10.0).cast::<i32>() == (current / 10.0).cast::<i32>()
        }
    }

    #[kernel(blocks = 1)]
    fn first_of_each_decade(
        #[shape(6)] years: Input<f32>,
        #[shape(6)] tags: Input<u8>,
        #[shape(3)] firsts: Output<u8>,
    ) {
        let (_, kept) = unique_by_key(years, tags, Span { start: 0, len: 6 }, 64, SameDecade);
        firsts.store(kept);
    }

    let mut firsts = [0; 3];
    Device::simulator()
        .launch(first_of_each_decade, (&[1.0, 9.0, 12.0, 15.0, 19.0, 3.0], &[1, 2, 3, 4, 5, 6], &mut firsts))
        .unwrap();
    assert_eq!(firsts, [1, 3, 6]);
}

fn real(name: &str) -> Tensor {
    files::read(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../dsl-examples/data").join(name)).unwrap()
}

#[test]
fn real_logits_and_scores_are_sorted() {
    for x in [real("logits.npy"), real("attention_scores.npy")] {
        let device = Device::simulator();
        assert!(asc_ops::sort(&device, &x, -1, Ascending).unwrap() == reference::topk(&x, x.shape()[1], 1, Ascending));
        assert!(asc_ops::topk(&device, &x, 50, -1, Descending).unwrap() == reference::topk(&x, 50, 1, Descending));
    }
}

#[test]
fn real_token_ids_are_counted() {
    let x = real("token_ids.npy");
    assert!(argsort(&x, 0, Ascending) == reference::topk(&x, x.len(), 0, Ascending).indices.as_slice::<i64>());
    let mut counts = std::collections::BTreeMap::new();
    x.as_slice::<i64>().iter().for_each(|&id| *counts.entry(id).or_insert(0i64) += 1);
    let found = asc_ops::unique(&Device::simulator(), &x).unwrap().trimmed();
    let values = found.values.as_slice::<i64>();
    assert_eq!(values.len(), 2299);
    assert!(values.iter().copied().zip(found.counts.as_slice::<i64>().iter().copied()).eq(counts));
    assert!(
        found
            .inverse
            .as_slice::<i64>()
            .iter()
            .map(|&position| values[position as usize])
            .eq(x.as_slice::<i64>().iter().copied())
    );
}

#[test]
fn a_k_for_each_row_and_the_count_stay_on_the_device() {
    let device = Device::simulator();
    // Both are planned before there is any data, so neither can have read some.
    let top = asc_ops::Plan::topk_by_row(&device, Dtype::F32, &[2, 4], 3, Descending).unwrap();
    let runs = asc_ops::Plan::unique_by_key(&device, &[(Dtype::F32, &[2, 3]), (Dtype::I64, &[2, 3])]).unwrap();
    let x = Tensor::new(&[2, 4], &[1.0f32, 9.0, 5.0, 2.0, 7.0, 3.0, 7.0, 8.0]);
    let [indices, values] = top.run(&[&x, &Tensor::vector(&[1i64, 3])]).unwrap().try_into().unwrap();
    assert_eq!(indices.as_slice::<i64>(), [1, -1, -1, 3, 0, 2]);
    let [count, keys, firsts] = runs.run(&[&values, &indices]).unwrap().try_into().unwrap();
    assert_eq!(count.as_slice::<i64>(), [4]);
    assert_eq!(keys.as_slice::<f32>()[..4], [9.0, 0.0, 8.0, 7.0]);
    assert_eq!(firsts.as_slice::<i64>()[..4], [1, -1, 3, 0]);
    assert_eq!(device.statistics().launches as usize, top.launch_count() + runs.launch_count());
}

#[test]
fn a_k_for_each_row_is_clamped_and_cuts_rows_of_any_length() {
    let (cols, most, ks) = (20_001, 20_000, [-5i64, 0, 1, 2049, 19_999, i64::MAX]);
    for (dtype, via) in [Dtype::U8, Dtype::F16, Dtype::I64].into_iter().zip([Via::Ir, Via::Cpp, Via::Ir]) {
        let x = reference::awkward(&mut fastrand::Rng::with_seed(1), dtype, &[ks.len(), cols], 1);
        let device = Device::simulator().via(via).hostile(1);
        let cut = asc_ops::topk_by_row(&device, &x, &Tensor::vector(&ks), most, Descending).unwrap();
        let mut whole = reference::topk(&x, most, 1, Descending);
        for (tensor, filler) in [(&mut whole.indices, 0xFF), (&mut whole.values, 0)] {
            let size = tensor.dtype().size();
            for (row, k) in tensor.bytes_mut().chunks_mut(most * size).zip(ks) {
                row[k.clamp(0, most as i64) as usize * size..].fill(filler);
            }
        }
        assert!(cut == whole, "{dtype}");
    }
}
