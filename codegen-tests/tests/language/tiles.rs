//! Tile functions against plain loops, at the lengths where the hardware's limits lie.

use asc_kernel::prelude::*;
use fastrand::Rng;

use crate::harness::devices;

/// Around a block, a sort group and a repeat of each width.
const LENGTHS: [usize; 20] = [0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257, SHORT];
const SHORT: usize = 300;
/// More than 255 repeats of 32-bit lanes.
const LONG: usize = 255 * 64 + 70;

fn numbers<T>(seed: usize, len: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(seed as u64);
    (0..len).map(|_| make(&mut rng)).collect()
}

/// Many ties, and each kind of special value.
fn float(rng: &mut Rng) -> f32 {
    match rng.u8(..20) {
        0 => f32::NAN,
        1 => f32::INFINITY,
        2 => f32::NEG_INFINITY,
        _ => f32::from(rng.i8(-20..20)) + 0.5,
    }
}

fn integer(rng: &mut Rng) -> i32 {
    let choices = [i32::MIN, i32::MAX, 0x7FFF, 0x8000, rng.i32(-2..3), rng.i32(-2..3), rng.i32(..), rng.i32(..)];
    choices[rng.usize(..choices.len())]
}

/// Compares by the printed form, in which NaN equals NaN and the zeros differ.
#[track_caller]
fn assert_same<T: std::fmt::Debug>(actual: &[T], expected: &[T], context: &str) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "element {at} of {context}");
    }
}

/// Defines a test that each expression on tiles `a` and `b` and a scalar `s` gives, in each lane, its reference.
macro_rules! lanewise {
    ($test:ident($a:ident, $b:ident, $s:ident): $ty:ident = $make:expr; $($tiles:expr => $lane:expr,)*) => {
        #[test]
        fn $test() {
            const LABELS: &[&str] = &[$(stringify!($tiles)),*];
            #[kernel(blocks = 1)]
            fn apply(
                #[shape(2, n)] x: Input<$ty>,
                #[shape(const { LABELS.len() }, n)] out: Output<$ty>,
                $s: $ty,
                n: usize,
            ) {
                require!(n <= SHORT);
                let ($a, $b) = (Tile::load(x.row(0), SHORT), Tile::load(x.row(1), SHORT));
                let mut row = 0;
                $(out.row(row).store($tiles); row += 1;)*
            }
            for device in devices() {
                for n in LENGTHS {
                    let x: Vec<$ty> = numbers(n, 2 * n + 1, $make);
                    let ($s, mut out) = (x[2 * n], vec![$ty::default(); LABELS.len() * n]);
                    device.launch(apply, (&x[..2 * n], &mut out, $s, n)).unwrap();
                    let lanes = (0..n).map(|lane| (x[lane], x[n + lane])).map(|($a, $b)| [$($lane),*]);
                    for (row, label) in LABELS.iter().enumerate() {
                        let expected: Vec<$ty> = lanes.clone().map(|results| results[row]).collect();
                        assert_same(&out[row * n..][..n], &expected, &format!("`{label}` with n = {n}, s = {}", $s));
                    }
                }
            }
        }
    };
}

/// [`lanewise`] with the comparisons that every ordered type has.
macro_rules! ordered {
    ($test:ident($a:ident, $b:ident, $s:ident): $ty:ident = $make:expr; $($more:tt)*) => {
        lanewise! {
            $test($a, $b, $s): $ty = $make;
            ($a < $b).select($a, $b) => if $a < $b { $a } else { $b },
            ($a <= $b).select($a, $s) => if $a <= $b { $a } else { $s },
            ($a > $s).select($a, $b) => if $a > $s { $a } else { $b },
            ($a >= $s).select($b, $s) => if $a >= $s { $b } else { $s },
            ($a != $b).select($a, $s) => if $a != $b { $a } else { $s },
            (($a == $b) | ($a < $s)).select($b, $s) => if $a == $b || $a < $s { $b } else { $s },
            (($a > $b) ^ !($b <= $s)).select($a, $b) => if ($a > $b) == ($b <= $s) { $a } else { $b },
            $a.copied() => $a,
            $a.like().fill($s) => $s,
            $($more)*
        }
    };
}

macro_rules! floats {
    ($($test:ident $ty:ident $from:expr),*) => {$(
        ordered! {
            $test(a, b, s): $ty = |rng| $from(float(rng));
            a + b => a + b,
            a - s => a - s,
            a * b - b => a * b - b,
            a / b => a / b,
            a / s => a / s,
            -a => -a,
            a.min(b) => if a.is_nan() || a < b { a } else { b },
            a.max(s) => if a.is_nan() || a > s { a } else { s },
            a.abs().sqrt() => $from(f32::from(a).abs().sqrt()),
            a.relu() => if a < $from(0.0) { $from(0.0) } else { a },
        }
    )*};
}
floats!(f32_lanes f32 std::convert::identity::<f32>, f16_lanes f16 f16::from_f32);

macro_rules! signed {
    ($($test:ident $ty:ident),*) => {$(
        ordered! {
            $test(a, b, s): $ty = |rng| integer(rng) as $ty;
            a + b => a.wrapping_add(b),
            a - s => a.wrapping_sub(s),
            a * b => a.wrapping_mul(b),
            -a => a.wrapping_neg(),
            a.min(s).max(b) => a.min(s).max(b),
            (a & s) | !b => (a & s) | !b,
            a ^ b => a ^ b,
            a << 3 => a << 3,
            a >> 3 => a >> 3,
            a << s as u32 => a.wrapping_shl(s as u32),
            a >> s as u32 => a.wrapping_shr(s as u32),
        }
    )*};
}
signed!(i32_lanes i32, i16_lanes i16);

ordered! {
    u32_lanes(a, b, s): u32 = |rng| integer(rng) as u32;
    a ^ s => a ^ s,
    a >> 31 => a >> 31,
}

#[kernel(scan_short = <SHORT>, scan_long = <8200>, blocks = 1)]
fn scan<const CAPACITY: usize>(#[shape(n)] x: Input<i32>, #[shape(n)] sums: Output<i32>, n: usize) {
    sums.store(Tile::load(x, CAPACITY).prefix_sum());
}

#[test]
fn prefix_sum_wraps() {
    for device in devices() {
        for n in LENGTHS.into_iter().chain([8200]) {
            let (x, mut sums) = (numbers(n, n, integer), vec![0; n]);
            device.launch(if n <= SHORT { scan_short } else { scan_long }, (&x, &mut sums, n)).unwrap();
            let mut sum = 0i32;
            let running = x.iter().map(|&x| (sum = sum.wrapping_add(x), sum).1);
            assert_eq!(sums, running.collect::<Vec<_>>());
        }
    }
}

#[kernel(
    reduce_i32 = <i32, LONG>, reduce_i16 = <i16, SHORT>, reduce_f32 = <f32, LONG>, reduce_f16 = <f16, SHORT>, blocks = 1
)]
fn reduce<T: VectorNumber + ConvertsTo<f32> + ConvertsTo<i32>, const CAPACITY: usize>(
    #[shape(n)] x: Input<T>,
    #[shape(3)] out: Output<T>,
    n: usize,
) {
    let tile = Tile::load(x, CAPACITY);
    (out[0], out[1], out[2]) = (tile.sum(), tile.reduce_min(), tile.reduce_max());
}

#[test]
fn reductions_see_every_lane_and_no_other() {
    macro_rules! check {
        ($device:ident, $kernel:ident, $x:expr, $ty:ident, $add:expr) => {
            let (x, mut out): (Vec<$ty>, _) = ($x, [$ty::default(); 3]);
            $device.launch($kernel, (&x, &mut out, x.len())).unwrap();
            let lanes = || x.iter().copied();
            let sum = lanes().fold($ty::default(), $add);
            assert_eq!(out, [sum, lanes().fold($ty::HIGHEST, $ty::min), lanes().fold($ty::LOWEST, $ty::max)]);
        };
    }
    for device in devices() {
        for n in LENGTHS.into_iter().chain([255 * 64, 256 * 64, LONG]) {
            check!(device, reduce_i32, numbers(n, n, |rng| rng.i32(..)), i32, i32::wrapping_add);
            check!(device, reduce_f32, numbers(n, n, |rng| rng.i16(-900..900).into()), f32, |a, b| a + b);
        }
        for n in LENGTHS {
            check!(device, reduce_i16, numbers(n, n, |rng| rng.i16(..)), i16, i16::wrapping_add);
            check!(device, reduce_f16, numbers(n, n, |rng| rng.i8(-9..9).into()), f16, |a, b| a + b);
        }
        let mut out = [0.0; 3];
        device.launch(reduce_f32, (&[1.0, f32::NAN, 2.0], &mut out, 3)).unwrap();
        assert_same(&out, &[f32::NAN; 3], "reductions of a NaN");
    }
}

#[test]
fn compress_and_count_follow_the_mask() {
    #[kernel(blocks = 1)]
    fn above(
        #[shape(n)] x: Input<f32>,
        #[shape(n)]
        #[partial]
        kept: Output<f32>,
        #[shape(4)] counts: Output<u64>,
        least: f32,
        n: usize,
    ) {
        let tile = Tile::load(x, LONG);
        let mask = tile > least;
        let chosen = tile.compress(mask);
        kept.store(chosen);
        (counts[0], counts[1]) = (chosen.len() as u64, mask.count() as u64);
        (counts[2], counts[3]) = (mask.any() as u64, mask.all() as u64);
    }
    for device in devices() {
        for (n, least) in LENGTHS.into_iter().chain([LONG]).flat_map(|n| [(n, -200.0), (n, 0.0), (n, 200.0)]) {
            let x = numbers(n, n, |rng| f32::from(rng.i8(..)));
            let (mut kept, mut counts) = (vec![999.0; n], [0; 4]);
            device.launch(above, (&x, &mut kept, &mut counts, least, n)).unwrap();
            let mut expected: Vec<_> = x.into_iter().filter(|&x| x > least).collect();
            let count = expected.len();
            assert_eq!(counts, [count, count, (count > 0).into(), (count == n).into()].map(|count| count as u64));
            expected.resize(n, 999.0);
            assert_eq!(kept, expected);
        }
    }
}

#[test]
fn iota_and_gather_reverse_a_tile() {
    #[kernel(blocks = 1)]
    fn reverse(#[shape(n)] x: Input<u16>, #[shape(n)] y: Output<u16>, n: usize) {
        let backwards = -iota(n, LONG) + (n as i32 - 1);
        y.store(Tile::load(x, LONG).gather(backwards));
    }
    for device in devices() {
        for n in LENGTHS.into_iter().chain([255 * 64, LONG]) {
            let (mut x, mut y) = (numbers(n, n, |rng| rng.u16(..)), vec![0; n]);
            device.launch(reverse, (&x, &mut y, n)).unwrap();
            x.reverse();
            assert_eq!(y, x);
        }
    }
}

#[test]
fn copy_from_leaves_the_rest_of_the_block() {
    #[kernel(blocks = 1)]
    fn overwrite(#[shape(n)] x: Input<u8>, #[shape(SHORT)] y: InOut<u8>, n: usize) {
        let tile = Tile::load(y, SHORT);
        tile.copy_from(Tile::load(x, SHORT));
        y.store(tile);
    }
    for device in devices() {
        for n in LENGTHS {
            let (mut x, mut y) = (numbers(n, n, |rng| rng.u8(1..)), [0; SHORT]);
            device.launch(overwrite, (&x, &mut y, n)).unwrap();
            x.resize(SHORT, 0);
            assert_eq!(y[..], x);
        }
    }
}

/// The positions of `scores` in the order of the sort unit.
fn descending(scores: &[f32]) -> Vec<i32> {
    let mut order: Vec<_> = (0..scores.len() as i32).collect();
    order.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
    order
}

#[kernel(sort_f32 = <f32, 9000>, sort_f16 = <f16, SHORT>, blocks = 1)]
fn sort<T: Score, const CAPACITY: usize>(
    #[shape(n)] x: Input<T>,
    #[shape(n)] sorted: Output<T>,
    #[shape(n)] order: Output<i32>,
    n: usize,
) {
    let scores = Tile::load(x, CAPACITY);
    let records = sort_descending(scores, scores.positions());
    sorted.store(records.scores());
    order.store(records.payloads());
}

#[test]
fn sort_is_stable_with_nan_first() {
    for device in devices() {
        for n in LENGTHS.into_iter().chain([511, 513, 2049, 4096, 6145, 8160, 8191, 8192, 8193, 8200, 9000]) {
            // One NaN, since the order among several is unspecified.
            let mut x = numbers(n, n, |rng| float(rng).min(f32::INFINITY));
            x.iter_mut().skip(n / 2).take(1).for_each(|score| *score = f32::NAN);
            let expected = descending(&x);
            let (mut sorted, mut order) = (vec![0.0; n], vec![0; n]);
            device.launch(sort_f32, (&x, &mut sorted, &mut order, n)).unwrap();
            assert_eq!(order, expected, "n = {n}");
            assert_same(&sorted, &expected.iter().map(|&at| x[at as usize]).collect::<Vec<_>>(), "the scores");
            if n <= SHORT {
                let (x, mut halves): (Vec<_>, _) = (x.into_iter().map(f16::from_f32).collect(), vec![f16::ZERO; n]);
                device.launch(sort_f16, (&x, &mut halves, &mut order, n)).unwrap();
                assert_eq!(order, expected, "n = {n}");
                assert_same(&halves.into_iter().map(f32::from).collect::<Vec<_>>(), &sorted, "the f16 scores");
            }
        }
    }
}

#[kernel(merge_short = <SHORT>, merge_long = <5500>, blocks = 1)]
fn merge_two<const CAPACITY: usize>(
    #[shape(2 * (m + n))] records: Input<f32>,
    #[shape(m + n)] order: Output<i32>,
    m: usize,
    n: usize,
) {
    let a = Records::<f32>::from_raw(Tile::load(records[..2 * m], 2 * CAPACITY));
    let b = Records::from_raw(Tile::load(records[2 * m..], 2 * CAPACITY));
    order.store(merge(a, b).payloads());
}

#[test]
fn merge_gives_ties_to_the_first_queue() {
    let short = [0, 1, 2, 5, 33].into_iter().flat_map(|m| [0, 1, 2, 7, SHORT].map(|n| (m, n)));
    let long = [(4095, 4095), (4096, 1), (0, 4093), (5500, 0), (1, 5500), (4092, 4093), (5500, 5500)];
    for device in devices() {
        for (m, n) in short.clone().chain(long) {
            let mut scores = numbers(m + n, m + n, |rng| float(rng).min(f32::INFINITY));
            scores[..m].sort_by(|a, b| b.total_cmp(a));
            scores[m..].sort_by(|a, b| b.total_cmp(a));
            let records: Vec<_> = (0..).zip(&scores).flat_map(|(at, &score)| [score, f32::from_bits(at)]).collect();
            let (kernel, mut order) = (if m.max(n) <= SHORT { merge_short } else { merge_long }, vec![0; m + n]);
            device.launch(kernel, (&records, &mut order, m, n)).unwrap();
            assert_eq!(order, descending(&scores), "{m} and {n} records");
        }
    }
}

#[test]
fn any_of_four_queues_may_be_empty() {
    #[kernel(blocks = 1)]
    fn merge_four(
        #[shape(n, 2)] records: Input<f32>,
        #[shape(3)] cuts: Input<u64>,
        #[shape(n)] order: Output<i32>,
        n: usize,
    ) {
        let all = Records::<f32>::from_raw(Tile::load(records, 24));
        let [a, b, c] = [cuts[0] as usize, cuts[1] as usize, cuts[2] as usize];
        let queues = [all.with_len(a), all.with_len(b).skip(a), all.with_len(c).skip(b), all.skip(c)];
        order.store(Records::new(12).merge_queues(queues).payloads());
    }
    for device in devices() {
        for case in 0..81 {
            let lengths = [1, 3, 9, 27].map(|digit| [0, 1, 3][case / digit % 3]);
            let scores: Vec<_> = lengths.iter().flat_map(|&len| (1..=len).rev().map(|score| score as f32)).collect();
            let records: Vec<_> = (0..).zip(&scores).flat_map(|(at, &score)| [score, f32::from_bits(at)]).collect();
            let (cuts, mut order) = ([1, 2, 3].map(|end| lengths[..end].iter().sum::<u64>()), vec![0; scores.len()]);
            device.launch(merge_four, (&records, &cuts, &mut order, scores.len())).unwrap();
            assert_eq!(order, descending(&scores), "queues of {lengths:?}");
        }
    }
}

#[test]
fn sixteen_bit_prefix_sums_and_logarithms() {
    #[kernel(blocks = 1)]
    fn round_trip(#[shape(n)] x: Input<f16>, #[shape(2, n)] out: Output<f32>, n: usize) {
        let sums = Tile::load(x, SHORT).prefix_sum().cast::<f32>();
        out.row(0).store(sums.ln());
        out.row(1).store((sums / 100.0).exp());
    }
    for device in devices() {
        for n in LENGTHS {
            let (x, mut out) = (numbers(n, n, |rng| rng.u8(1..5)), vec![0.0; 2 * n]);
            device.launch(round_trip, (&x.iter().map(|&x| f16::from(x)).collect::<Vec<_>>(), &mut out, n)).unwrap();
            for lane in 0..n {
                let sum: f32 = x[..=lane].iter().map(|&x| f32::from(x)).sum();
                for (actual, expected) in [(out[lane], sum.ln()), (out[n + lane], (sum / 100.0).exp())] {
                    assert!((actual - expected).abs() <= 1e-5 * expected, "{actual} is not {expected}");
                }
            }
        }
    }
}

#[test]
fn any_and_all_see_a_single_lane() {
    #[kernel(blocks = 1)]
    fn judge(#[shape(n)] x: Input<f32>, #[shape(2)] verdicts: Output<u32>, n: usize) {
        let is_set = Tile::load(x, 4096) > 0.0;
        (verdicts[0], verdicts[1]) = (is_set.any() as u32, is_set.all() as u32);
    }
    for device in devices() {
        for (len, usual) in [32, 33, 64, 2048, 2080, 4096].into_iter().flat_map(|len| [(len, 0.0), (len, 1.0)]) {
            for odd_one in [0, 31, len / 2, len - 1, len] {
                let (x, mut verdicts) =
                    (Vec::from_iter((0..len).map(|at| if at == odd_one { 1.0 - usual } else { usual })), [9; 2]);
                device.launch(judge, (&x, &mut verdicts, len)).unwrap();
                assert_eq!(verdicts, [x.contains(&1.0), !x.contains(&0.0)].map(u32::from), "{len} {usual} {odd_one}");
            }
        }
    }
}

#[test]
fn the_best_of_each_row_are_merged_whatever_its_number_of_groups() {
    #[kernel(blocks = 1)]
    fn best(
        #[shape(rows, cols)] x: Input<f32>,
        #[shape(rows, k)] order: Output<i32>,
        rows: usize,
        cols: usize,
        k: usize,
    ) {
        let (scores, groups) = (Tile::load(x, 8160), Records::<f32>::new(8160).with_len(rows * cols));
        sort32(groups.raw(), scores, scores.positions().reinterpret(), rows * cols / 32);
        order.store(groups.merge_best(cols, k).payloads());
    }
    let device = &devices()[0];
    for cols in (32..=8160).step_by(32) {
        let (rows, k) = ((8160 / cols).min(cols % 5 + 1), [4, 12, 16, 20, cols][cols / 32 % 7 % 5]);
        let (x, mut order) = (numbers(cols, rows * cols, |rng| f32::from(rng.u8(1..))), vec![0; rows * k]);
        device.launch(best, (&x, &mut order, rows, cols, k)).unwrap();
        let in_row = |row: usize| {
            descending(&x[row * cols..][..cols]).into_iter().take(k).map(move |col| col + (row * cols) as i32)
        };
        assert_same(&order, &Vec::from_iter((0..rows).flat_map(in_row)), &format!("{rows} rows of {cols}, k {k}"));
    }
}
