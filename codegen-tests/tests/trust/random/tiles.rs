//! Chains of tile functions at every width, in loops and branches and across barriers, against plain Rust.
//!
//! A chain works on two tiles of `i32`. Each step converts them to a type of its own, and its result back.

use std::cell::RefCell;

use asc_ir::Scalar;
use asc_kernel::prelude::*;
use asc_kernel::stage::lit;
use asc_runtime::{Device, Dtype, Program, Tensor, Via};

use super::choices::{Choices, for_many};

const CORES: usize = 3;
const CAPACITY: usize = 200;

/// The tile that the last step gave, and the one before.
#[device]
struct Pair {
    last: Tile<i32>,
    other: Tile<i32>,
}

/// One tile function, or a few: what a kernel does with two tiles and a constant, and what that means.
struct Function {
    name: &'static str,
    staged: fn(Tile<i32>, Tile<i32>, Val<i32>) -> Tile<i32>,
    plain: fn(&[i32], &[i32], i32) -> Vec<i32>,
}

#[derive(Clone)]
enum Step {
    Apply(&'static Function, i32),
    /// Twice, with this many iterations in flight.
    Repeat(Vec<Step>, usize),
    /// Only on the cores with an even number.
    Sometimes(Vec<Step>),
    /// Takes the next core's last tile, through global memory.
    Exchange,
}

/// Makes a [`Function`] of a kernel's expression and its plain twin.
macro_rules! function {
    (|$a:ident, $b:ident, $c:ident| $staged:expr, $plain:expr) => {{
        #[device]
        #[allow(unused_variables, reason = "not every function takes all three")]
        fn staged($a: Tile<i32>, $b: Tile<i32>, $c: i32) -> Tile<i32> {
            $staged
        }
        #[allow(unused_variables, reason = "as above")]
        let plain = |$a: &[i32], $b: &[i32], $c: i32| $plain;
        Function { name: stringify!($staged), staged, plain }
    }};
}

/// [`function`] for one that works lane by lane.
macro_rules! lanewise {
    ($(|$a:ident, $b:ident, $c:ident| $staged:expr, $lane:expr;)*) => {
        [$(function!(|$a, $b, $c| $staged, $a.iter().zip($b).map(|(&$a, &$b)| $lane).collect())),*]
    };
}

fn short(number: i32) -> i16 {
    number.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// Every `i16` is a finite `f16` once it is rounded.
fn half(number: i32) -> f16 {
    f16::from_f32(short(number).into())
}

static LANEWISE: [Function; 24] = lanewise! {
    |a, b, c| a + b, a.wrapping_add(b);
    |a, b, c| a * c - b, a.wrapping_mul(c).wrapping_sub(b);
    |a, b, c| a.min(b).max(c), a.min(b).max(c);
    |a, b, c| (a ^ b) & c | !a << c as u32, (a ^ b) & c | (!a).wrapping_shl(c as u32);
    |a, b, c| a >> c as u32, a.wrapping_shr(c as u32);
    |a, b, c| (a.reinterpret::<u32>() >> c as u32).reinterpret(), (a as u32).wrapping_shr(c as u32) as i32;
    |a, b, c| (a < b).select(b, c), if a < b { b } else { c };
    |a, b, c| (a.reinterpret::<u32>() >= c as u32).select(a, b), if a as u32 >= c as u32 { a } else { b };
    |a, b, c| ((a > c) ^ (b != c)).select(a, b), if (a > c) ^ (b != c) { a } else { b };
    |a, b, c| (a.cast::<i16>() * b.cast::<i16>() - c as i16).cast(), short(a).wrapping_mul(short(b)).wrapping_sub(c as i16).into();
    |a, b, c| (a.cast::<i16>() ^ c as i16).max(b.cast::<i16>()).cast(), (short(a) ^ c as i16).max(short(b)).into();
    |a, b, c| (a.cast::<i16>().reinterpret::<u16>() >> c as u32).reinterpret::<i16>().cast(), ((short(a) as u16).wrapping_shr(c as u32) as i16).into();
    |a, b, c| (a.cast::<i16>() <= c as i16).select(a, b), if short(a) <= c as i16 { a } else { b };
    |a, b, c| a.cast::<u8>().copied().cast(), a.clamp(0, 255);
    |a, b, c| a.cast::<i8>().cast(), a.clamp(-128, 127);
    |a, b, c| a.cast::<i64>().copied().cast::<f32>().cast(), a as f32 as i32;
    |a, b, c| (a.cast::<f32>() * c as f32).cast::<i64>().cast(), (a as f32 * c as f32) as i32;
    |a, b, c| (a.cast::<f32>() / b.cast::<f32>()).cast(), (a as f32 / b as f32) as i32;
    |a, b, c| (a.cast::<f32>().abs().sqrt() - c as f32).relu().cast(), ((a as f32).abs().sqrt() - c as f32).max(0.0) as i32;
    |a, b, c| (a.cast::<f32>() > b.cast::<f32>()).select(a, c), if a as f32 > b as f32 { a } else { c };
    |a, b, c| a.cast::<f32>().cast::<bf16>().cast(), bf16::from_f32(a as f32).to_f32() as i32;
    |a, b, c| (a.cast::<i16>().cast::<f16>() * 0.5 as f16).cast(), (half(a).to_f32() * 0.5) as i32;
    |a, b, c| a.cast::<i16>().cast::<f16>().min(b.cast::<i16>().cast::<f16>()).cast(), half(a).min(half(b)).to_f32() as i32;
    |a, b, c| (a.cast::<i16>().cast::<f16>() == b.cast::<i16>().cast::<f16>()).select(a, c), if half(a) == half(b) { a } else { c };
};

/// `front`, and then what `rest` has beyond it.
fn laid_over(front: impl Iterator<Item = i32>, rest: &[i32]) -> Vec<i32> {
    let mut lanes = rest.to_vec();
    lanes.iter_mut().zip(front).for_each(|(lane, new)| *lane = new);
    lanes
}

fn running_sums(lanes: impl Iterator<Item = i32>) -> Vec<i32> {
    let mut sum = 0i32;
    lanes.map(|lane| (sum = sum.wrapping_add(lane), sum).1).collect()
}

/// The payloads, in the stable order of falling scores.
fn by_falling(scores: impl Iterator<Item = f32>, payloads: &[i32]) -> Vec<i32> {
    let mut records: Vec<_> = scores.zip(payloads).collect();
    records.sort_by(|a, b| b.0.total_cmp(&a.0));
    records.into_iter().map(|(_, &payload)| payload).collect()
}

#[device]
fn overwriting(rest: Tile<i32>, front: Tile<i32>) -> Tile<i32> {
    rest.copied().copy_from(front).with_len(rest.len())
}

static ACROSS_LANES: [Function; 13] = [
    function!(|a, b, c| a.prefix_sum(), running_sums(a.iter().copied())),
    function!(|a, b, c| (a & 63).cast::<i16>().prefix_sum().cast(), running_sums(a.iter().map(|a| a & 63))),
    function!(|a, b, c| (a >> 20).cast::<f32>().prefix_sum().cast(), running_sums(a.iter().map(|a| a >> 20))),
    function!(|a, b, c| (a & 7).cast::<f16>().prefix_sum().cast(), running_sums(a.iter().map(|a| a & 7))),
    function!(|a, b, c| b + a.sum(), b.iter().map(|b| a.iter().fold(*b, |sum, a| sum.wrapping_add(*a))).collect()),
    function!(
        |a, b, c| b.min(a.cast::<i16>().reduce_max() as i32),
        b.iter().map(|&b| b.min(short(*a.iter().max().unwrap()).into())).collect()
    ),
    function!(|a, b, c| b + (a < c).count() as i32, {
        let count = a.iter().filter(|&&a| a < c).count() as i32;
        b.iter().map(|b| b.wrapping_add(count)).collect()
    }),
    function!(|a, b, c| a.gather(-a.positions() + (a.len() as i32 - 1)), a.iter().rev().copied().collect()),
    function!(
        |a, b, c| a.cast::<i16>().gather(b.max(0).min(a.len() as i32 - 1)).cast(),
        b.iter().map(|&b| short(a[b.clamp(0, a.len() as i32 - 1) as usize]).into()).collect()
    ),
    function!(
        |a, b, c| overwriting(b, a.compress(b > c)),
        laid_over(a.iter().zip(b).filter(|(_, b)| **b > c).map(|(a, _)| *a), b)
    ),
    function!(
        |a, b, c| overwriting(b, a.skip(c as usize % 8 * 8)),
        laid_over(a.iter().copied().skip(c as usize % 8 * 8), b)
    ),
    function!(
        |a, b, c| sort_descending(a.cast::<f32>(), b).payloads().slice(0, CAPACITY).with_len(a.len()),
        by_falling(a.iter().map(|&a| a as f32), b)
    ),
    function!(
        |a, b, c| sort_descending(a.cast::<i16>().cast::<f16>(), b).payloads().slice(0, CAPACITY).with_len(a.len()),
        by_falling(a.iter().map(|&a| half(a).to_f32()), b)
    ),
];

/// `is_in_step` says that all cores get here, so that they may meet.
fn steps(choices: &mut Choices, depth: usize, is_in_step: bool) -> Vec<Step> {
    let step = |choices: &mut Choices| match choices.below(10) {
        4..=6 => {
            Step::Apply(&ACROSS_LANES[choices.below(ACROSS_LANES.len())], choices.extreme(Dtype::I32).as_int() as i32)
        }
        7 if is_in_step => Step::Exchange,
        8 if depth < 2 => Step::Repeat(steps(choices, depth + 1, is_in_step), choices.pick(&[1, 2])),
        9 if depth < 2 => Step::Sometimes(steps(choices, depth + 1, false)),
        _ => Step::Apply(&LANEWISE[choices.below(LANEWISE.len())], choices.extreme(Dtype::I32).as_int() as i32),
    };
    (0..1 + choices.below(8 >> depth)).map(|_| step(choices)).collect()
}

fn describe(steps: &[Step]) -> String {
    let lines = steps.iter().map(|step| match step {
        Step::Apply(function, c) => format!("{} with c = {c}", function.name),
        Step::Repeat(body, depth) => format!("twice, at depth {depth} {{ {} }}", describe(body)),
        Step::Sometimes(body) => format!("on even cores {{ {} }}", describe(body)),
        Step::Exchange => "exchange".into(),
    });
    lines.collect::<Vec<_>>().join(";\n")
}

/// Each core has its last tile, and then the other.
fn run_plainly(steps: &[Step], cores: &mut [[Vec<i32>; 2]]) {
    for step in steps {
        match step {
            Step::Apply(function, c) => {
                for [a, b] in cores.iter_mut() {
                    let result = (function.plain)(a, b, *c);
                    *b = std::mem::replace(a, result);
                }
            }
            Step::Repeat(body, _) => (0..2).for_each(|_| run_plainly(body, cores)),
            Step::Sometimes(body) => cores.chunks_mut(2).for_each(|even| run_plainly(body, &mut even[..1])),
            Step::Exchange => {
                let lasts: Vec<_> = cores.iter().map(|[last, _]| last.clone()).collect();
                (0..CORES).for_each(|core| cores[core][0] = lasts[(core + 1) % CORES].clone());
            }
        }
    }
}

thread_local! {
    /// What the next call of [`stage_body`] builds.
    static BODY: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

fn stage_body(mut pair: Pair, shared: Workspace<i32>) -> Pair {
    for step in BODY.take() {
        pair = match step {
            Step::Apply(function, c) => {
                Pair { last: (function.staged)(pair.last, pair.other, lit(c)), other: pair.last }
            }
            Step::Repeat(body, depth) => {
                BODY.set(body);
                twice(pair, shared, lit(depth))
            }
            Step::Sometimes(body) => {
                BODY.set(body);
                sometimes(pair, shared)
            }
            Step::Exchange => Pair { last: exchange(pair.last, shared), ..pair },
        };
    }
    pair
}

#[device]
fn twice(pair: Pair, shared: Workspace<i32>, depth: usize) -> Pair {
    let kept = Pair { last: pair.last.copied(), other: pair.other.copied() };
    for _ in (0..2).pipelined(depth) {
        let next = stage_body(kept, shared);
        // Either may be one of those that are kept.
        let last = next.last.copied();
        kept.other.copy_from(next.other);
        kept.last.copy_from(last);
    }
    kept
}

#[device]
fn sometimes(pair: Pair, shared: Workspace<i32>) -> Pair {
    if block_index() % 2 == 0 { stage_body(pair, shared) } else { pair }
}

#[device]
fn exchange(tile: Tile<i32>, shared: Workspace<i32>) -> Tile<i32> {
    shared.row(block_index()).store(tile);
    sync_all();
    let theirs = Tile::load(shared.row((block_index() + 1) % CORES), CAPACITY);
    sync_all();
    theirs
}

#[kernel(blocks = CORES)]
fn chain(#[shape(CORES, 2, n)] data: InOut<i32>, #[shape(CORES, n)] shared: Workspace<i32>, n: usize) {
    require!(n >= 1 && n <= CAPACITY);
    let (last, other) = (data.row(2 * block_index()), data.row(2 * block_index() + 1));
    let pair = stage_body(Pair { last: Tile::load(last, CAPACITY), other: Tile::load(other, CAPACITY) }, shared);
    last.store(pair.last);
    other.store(pair.other);
}

fn check(share: f64, via: Via) {
    for_many(share, 300, |mut choices| {
        let (n, seed) = (choices.pick(&[1, 7, 8, 31, 33, 64, 65, 129, CAPACITY]), choices.among(0..=9999));
        let (steps, mut rng) = (steps(&mut choices, 0, true), fastrand::Rng::with_seed(seed));
        let mut lane = || match rng.u8(..4) {
            0 => rng.choice([i32::MIN, i32::MAX, -1, 0, 255, 256, 0x7FFF, 0x8000, 1 << 24]).unwrap(),
            _ => rng.i32(..) >> rng.u32(..32),
        };
        let mut cores = [(); CORES].map(|()| [(); 2].map(|()| Vec::from_iter((0..n).map(|_| lane()))));
        let data = Tensor::new(&[CORES, 2, n], &cores.concat().concat());
        run_plainly(&steps, &mut cores);
        BODY.set(steps.clone());
        let failure = |what: String| format!("{what}\nwith n = {n}:\n{}", describe(&steps));
        let kernel =
            asc_codegen::compile(chain().definition().build()).map_err(|errors| failure(errors.to_string()))?;
        let (device, n) = (Device::simulator().via(via).hostile(seed), Scalar::from_bits(Dtype::U64, n as u64));
        let results = device.run_allocating(&Program::new(kernel), &[n], vec![data]);
        let results = results.map_err(|fault| failure(fault.to_string()))?;
        let (actual, expected) = (results[0].1.as_slice::<i32>(), cores.concat().concat());
        match actual.iter().zip(&expected).position(|(actual, expected)| actual != expected) {
            Some(at) => Err(failure(format!("element {at} is {}, not {}", actual[at], expected[at]))),
            None => Ok(()),
        }
    });
}

#[test]
fn chains_of_tile_functions() {
    check(0.5, Via::Ir);
}

#[test]
fn chains_of_tile_functions_as_emitted_cpp() {
    check(0.02, Via::Cpp);
}
