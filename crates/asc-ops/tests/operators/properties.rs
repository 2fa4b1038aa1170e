//! Seeded comparisons with the references.

use asc_ops::{Order, Plan};
use asc_runtime::{Device, Dtype, Scalar, Tensor, Via};
use fastrand::Rng;

use crate::reference::{self, DTYPES, FLAVOURS, awkward, compare, elements, tensor};

/// Results must not depend on any of this.
pub fn any_device(rng: &mut Rng, via: Via) -> Device {
    let cores = *rng.choice(&[1, 2, 5, 40, 48, 100]).unwrap();
    let level = *rng.choice(&asc_runtime::supported_levels()).unwrap();
    Device::simulator().simd_level(level).cores(cores).hostile(rng.bool().then(|| rng.u64(..))).via(via)
}

/// All the cases, or under an emulator one in `ASC_ONE_CASE_IN`. An odd number keeps every dtype in turn.
pub fn thinned<I: Iterator>(cases: I) -> std::iter::StepBy<I> {
    cases.step_by(std::env::var("ASC_ONE_CASE_IN").map_or(1, |step| step.parse().expect("ASC_ONE_CASE_IN is a number")))
}

fn any_order(rng: &mut Rng) -> Order {
    if rng.bool() { Order::Ascending } else { Order::Descending }
}

/// A length at or beside one where something changes: a group, a merge pass, a tile, a window or a level.
pub fn edge_length(rng: &mut Rng, most: usize) -> usize {
    let edges = [1, 8, 16, 32, 64, 96, 128, 256, 512, 1024, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 32768, 65536];
    let edge = edges[rng.usize(..edges.partition_point(|&edge| edge <= most))];
    (edge + rng.usize(..3)).saturating_sub(1).max(1)
}

fn any_shape(rng: &mut Rng) -> (Vec<usize>, usize) {
    let len = if rng.u8(..4) == 0 { rng.usize(1..10_000) } else { edge_length(rng, 65536) };
    let mut room = 70_000 / len;
    let mut shape: Vec<_> = (0..rng.usize(..4)).map(|_| rng.usize(1..=room.clamp(1, 300))).collect();
    for dim in &mut shape {
        *dim = (*dim).min(room.max(1));
        room /= *dim;
    }
    let axis = if rng.bool() { shape.len() } else { rng.usize(..=shape.len()) };
    shape.insert(axis, len);
    (shape, axis)
}

fn check_sorts(via: Via, dtypes: &[Dtype], cases: u64) {
    for seed in thinned(0..cases) {
        let rng = &mut Rng::with_seed(seed);
        let (dtype, flavour) = (dtypes[seed as usize % dtypes.len()], rng.usize(..FLAVOURS));
        let ((shape, axis), order, device) = (any_shape(rng), any_order(rng), any_device(rng, via));
        let (x, len) = (awkward(rng, dtype, &shape, flavour), shape[axis]);
        let case = format!("seed {seed}: {dtype} {shape:?} axis {axis} {order:?} flavour {flavour}");
        let given_axis = axis as isize - if rng.bool() { shape.len() as isize } else { 0 };
        let is_right = match rng.u8(..3) {
            0 => {
                asc_ops::argsort(&device, &x, given_axis, order).expect(&case)
                    == reference::topk(&x, len, axis, order).indices
            }
            1 => asc_ops::sort(&device, &x, given_axis, order).expect(&case) == reference::topk(&x, len, axis, order),
            _ => {
                let k = if rng.bool() { rng.usize(1..=len) } else { edge_length(rng, len).min(len) };
                asc_ops::topk(&device, &x, k, given_axis, order).expect(&case) == reference::topk(&x, k, axis, order)
            }
        };
        assert!(is_right, "{case}");
    }
}

#[test]
fn sorts_match_a_stable_reference() {
    check_sorts(Via::Ir, &DTYPES, 800);
}

#[test]
fn sorts_match_through_the_emitted_cpp() {
    check_sorts(Via::Cpp, &DTYPES, 120);
}

#[test]
fn float32_argsort_is_right_for_every_row_length_in_a_tile() {
    let rng = &mut Rng::with_seed(1);
    for cols in thinned(1..=4096) {
        let (x, order) = (awkward(rng, Dtype::F32, &[2, cols], [0, 2, 3, 8][cols / 2 % 4]), any_order(rng));
        let device = Device::simulator().cores(1).hostile(cols as u64);
        assert!(
            asc_ops::argsort(&device, &x, -1, order).unwrap() == reference::topk(&x, cols, 1, order).indices,
            "{cols} columns"
        );
    }
}

/// So many that several share a group of the sort unit, with any number left over.
#[test]
fn tiny_rows_are_kept_apart() {
    let rng = &mut Rng::with_seed(3);
    for case in thinned(0..17 * DTYPES.len() * FLAVOURS) {
        let (dtype, cols) = (DTYPES[case % DTYPES.len()], 1 + case % 17);
        let (rows, k, order) = (rng.usize(257..1200), rng.usize(1..=2 * cols).min(cols), any_order(rng));
        let x = awkward(rng, dtype, &[rows, cols], case / 17 / DTYPES.len());
        let best = asc_ops::topk(&any_device(rng, Via::Ir).cores(1), &x, k, -1, order).unwrap();
        assert!(best == reference::topk(&x, k, 1, order), "case {case}: {dtype} [{rows}, {cols}] k {k} {order:?}");
    }
}

#[test]
fn a_row_of_many_levels_is_sorted() {
    for (dtype, flavour) in [(Dtype::F32, 1), (Dtype::I64, 1), (Dtype::I32, 5)] {
        let x = awkward(&mut Rng::with_seed(2), dtype, &[300_001], flavour);
        assert!(
            asc_ops::sort(&Device::simulator(), &x, 0, Order::Ascending).unwrap()
                == reference::topk(&x, x.len(), 0, Order::Ascending),
            "{dtype}"
        );
    }
}

fn any_runs(rng: &mut Rng, dtype: Dtype) -> Tensor {
    let (len, flavour) = (if rng.u8(..20) == 0 { 0 } else { edge_length(rng, 16384) }, rng.usize(..FLAVOURS));
    let (mut keys, repeats) = (elements(&awkward(rng, dtype, &[len], flavour)), rng.f64());
    (1..len).filter(|_| rng.f64() < repeats).for_each(|position| keys[position] = keys[position - 1]);
    tensor(dtype, &[len], keys)
}

fn check_unique_by_key(via: Via, cases: u64) {
    for seed in thinned(0..cases) {
        let rng = &mut Rng::with_seed(seed);
        let (keys, device) = (any_runs(rng, DTYPES[seed as usize % 8]), any_device(rng, via));
        let dtypes: Vec<_> = (0..rng.usize(..3)).map(|_| Dtype::ALL[rng.usize(1..13)]).collect();
        let arrays: Vec<_> = [keys.clone()]
            .into_iter()
            .chain(dtypes.into_iter().map(|dtype| awkward(rng, dtype, keys.shape(), 1)))
            .collect();
        let is_equal = |a: Scalar, b: Scalar| compare(a, b).is_eq() && !a.as_float().is_nan();
        let starts: Vec<_> =
            (0..keys.len()).filter(|&at| at == 0 || !is_equal(keys.get(at - 1), keys.get(at))).collect();
        let kept = |array: &Tensor, tail: std::ops::Range<usize>| {
            tensor(
                array.dtype(),
                &[starts.len() + tail.len()],
                starts.iter().copied().chain(tail).map(|at| array.get(at)),
            )
        };
        let case = format!("seed {seed}: {} {:?}", keys.dtype(), keys.shape());

        let copied =
            asc_ops::unique_by_key(&device, &keys, &arrays[1..].iter().collect::<Vec<_>>()).expect(&case).trimmed();
        assert!(
            [copied.keys].into_iter().chain(copied.values).eq(arrays.iter().map(|array| kept(array, 0..0))),
            "{case}"
        );

        let mut changed = arrays.clone();
        let (first, rest) = changed.split_first_mut().unwrap();
        let count =
            asc_ops::unique_by_key_in_place(&device, first, &mut rest.iter_mut().collect::<Vec<_>>()).expect(&case);
        assert_eq!(count.as_slice::<i64>(), [starts.len() as i64], "{case}");
        assert!(
            changed.into_iter().eq(arrays.iter().map(|array| kept(array, starts.len()..keys.len()))),
            "{case}, in place"
        );
    }
}

fn check_unique(via: Via, cases: u64) {
    for seed in thinned(0..cases) {
        let rng = &mut Rng::with_seed(seed);
        let (x, device) = (any_runs(rng, DTYPES[seed as usize % 8]), any_device(rng, via));
        let mut sorted = elements(&x);
        sorted.sort_by(|&a, &b| compare(a, b));
        let runs: Vec<_> = sorted.chunk_by(|&a, &b| compare(a, b).is_eq()).collect();
        let inverse: Vec<_> = elements(&x)
            .into_iter()
            .map(|value| runs.partition_point(|run| compare(run[0], value).is_lt()) as i64)
            .collect();
        let case = format!("seed {seed}: {} {:?}", x.dtype(), x.shape());
        let found = asc_ops::unique(&device, &x).expect(&case).trimmed();
        assert!(found.values == tensor(x.dtype(), &[runs.len()], runs.iter().map(|run| run[0])), "{case}");
        assert!(found.counts.as_slice::<i64>().iter().copied().eq(runs.iter().map(|run| run.len() as i64)), "{case}");
        assert!(found.inverse.as_slice::<i64>() == inverse, "{case}");
    }
}

#[test]
fn unique_by_key_matches_a_loop() {
    check_unique_by_key(Via::Ir, 400);
    check_unique_by_key(Via::Cpp, 48);
}

#[test]
fn unique_matches_a_sort() {
    check_unique(Via::Ir, 200);
    check_unique(Via::Cpp, 24);
}

#[test]
fn a_plan_states_its_workspace_without_data() {
    let device = Device::simulator();
    let plan = |shape: &[usize], axis| Plan::argsort(&device, Dtype::F32, shape, axis, Order::Ascending).unwrap();
    assert_eq!((plan(&[100, 4096], -1).launch_count(), plan(&[100, 4096], -1).workspace_bytes()), (1, 0));
    // Two levels of 8-byte records, and a word for each core.
    assert_eq!((plan(&[1 << 24], 0).launch_count(), plan(&[1 << 24], 0).workspace_bytes()), (1, (16 << 24) + 4 * 48));
    assert!(matches!(
        Plan::argsort(&device, Dtype::F32, &[1 << 40], 0, Order::Ascending),
        Err(asc_ops::Error::TooLong(_))
    ));
    assert_eq!(device.statistics().launches, 0);
}
