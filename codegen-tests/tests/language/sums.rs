//! Prefix sums of floats, against sums in `f64`.

use asc_kernel::prelude::*;
use fastrand::Rng;

use crate::harness::devices;

const CAPACITY: usize = 16384;

#[kernel(scan_f32 = <f32>, scan_f16 = <f16>, blocks = 1)]
fn scan<T: VectorNumber>(#[shape(n)] x: Input<T>, #[shape(n)] sums: Output<T>, n: usize) {
    sums.store(Tile::load(x, CAPACITY).prefix_sum());
}

#[test]
fn a_sum_never_falls_and_never_rises_at_a_zero() {
    let mut rng = Rng::with_seed(0);
    let mut weights = |len| Vec::from_iter((0..len).map(|_| rng.f32().powi(12) * f32::from(rng.u8(..3).min(1))));
    let mut cases = Vec::from([1, 2, 9, 63, 64, 65, 128, 129, 1000, 2049, CAPACITY].map(&mut weights));
    cases.push(vec![2f32.powi(-25), 2f32.powi(-25), 0.5, 0.0, 0.5]);
    for device in devices() {
        for x in &cases {
            let mut sums = vec![0.0; x.len()];
            device.launch(scan_f32, (x, &mut sums, x.len())).unwrap();
            let (mut exact, mut last) = (0.0, 0.0);
            for (at, (&weight, &sum)) in x.iter().zip(&sums).enumerate() {
                exact += f64::from(weight);
                assert!(if weight == 0.0 { sum == last } else { sum >= last }, "{last} + {weight} = {sum} at {at}");
                assert!((f64::from(sum) - exact).abs() <= 1e-6 * exact, "{sum} is not {exact} at {at}");
                last = sum;
            }
        }
    }
}

#[test]
fn halves_are_added_as_f32() {
    // Every sum is exact in `f32`, and few are in `f16`.
    let mut rng = Rng::with_seed(0);
    let x = Vec::from_iter((0..CAPACITY).map(|_| f16::from_f32(f32::from(rng.i16(-1000..1010)) / 4.0)));
    let mut exact = 0.0;
    let expected = Vec::from_iter(x.iter().map(|&x| (exact += x.to_f64(), f16::from_f64(exact)).1));
    for device in devices() {
        let mut sums = vec![f16::ZERO; CAPACITY];
        device.launch(scan_f16, (&x, &mut sums, CAPACITY)).unwrap();
        assert!(sums == expected);
    }
}
