//! A launch library, called as a C program would.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

use asc_ir::{ContractError, Role};
use asc_kernel::prelude::*;
use asc_kernel::{Definition, Primitive};
use asc_runtime::cann::Cann;

use crate::{Turn, rotate};

/// The kernel, and a function of its library.
pub fn load<F: Copy>(definition: &Definition, function: &str) -> (asc_ir::Kernel, F) {
    let kernel = asc_codegen::compile(definition.build()).unwrap();
    let built = Cann::find().unwrap().build_library(&kernel, &asc_codegen::emit_cpp(&kernel));
    // SAFETY: each test gives the type that the header declares, and the library stays loaded.
    let function = unsafe {
        let library = libloading::Library::new(built.unwrap_or_else(|error| panic!("{error}")).path);
        *ManuallyDrop::new(library.unwrap()).get(function).unwrap()
    };
    (kernel, function)
}

pub fn refusal(text: *const c_char) -> Option<String> {
    // SAFETY: a launcher returns null or a string literal.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned())
}

#[test]
fn a_launch_is_checked_before_it_is_queued() {
    type Launch = extern "C" fn(usize, usize, usize, usize, u64, i32) -> *const c_char;
    let turn = Turn::take();
    let (_, launch) = load::<Launch>(rotate().definition(), "rotate_launch");
    let refused = |stream, [x, passed, y]: [usize; 3], n, add| refusal(launch(stream, x, passed, y, n, add));
    assert!(refused(0, [0; 3], 2, 0).unwrap().contains("the runtime did not count the cores"));

    turn.call("aclInit", &[0]);
    turn.call("aclrtSetDevice", &[0]);
    let (stream, tensors) = (turn.make("aclrtCreateStream", &[]), [0; 3].map(|_| turn.make("aclrtMalloc", &[8, 0])));
    assert_eq!(refused(stream, tensors, 2, 13).unwrap(), "cannot launch `rotate`: it requires `add != 13`");
    assert!(refused(stream, tensors, 7, 0).unwrap().contains("would hang with more blocks than cores"));
    assert!(refused(stream, tensors, 1 << 32, 0).unwrap().contains("at most 65535 blocks"));
    assert!(refused(stream, [tensors[0], 0, tensors[2]], 2, 0).unwrap().ends_with("`passed` is null"));
    assert_eq!((refused(stream, [0; 3], 0, 0), turn.calls().count("launch")), (None, 0));

    let mut numbers = [1, 2];
    let host = numbers.as_mut_ptr().expose_provenance();
    turn.call("aclrtMemcpy", &[tensors[0], 8, host, 8, 1]);
    assert_eq!(refused(stream, tensors, 2, 0), None);
    assert!(refused(1, tensors, 2, 0).unwrap().contains("the runtime did not take it"));
    assert_eq!(refused(stream, tensors, 2, -5), None);
    turn.call("aclrtSynchronizeStream", &[stream]);
    turn.call("aclrtMemcpy", &[host, 8, tensors[2], 8, 2]);
    assert_eq!(numbers, [-3, -4]);
    tensors.iter().for_each(|&memory| turn.call("aclrtFree", &[memory]));
}

#[test]
fn a_kernel_that_could_not_be_registered_never_passes_for_launched() {
    #[kernel]
    fn unregistered() {}
    let turn = Turn::take();
    type Enqueue = extern "C" fn(usize, u32, &[u64; 1]) -> i32;
    let (_, enqueue) = load::<Enqueue>(unregistered().definition(), "unregistered_enqueue");
    let without_a_context = enqueue(0, 1, &[0]);
    assert_ne!(without_a_context, 0);

    turn.call("aclInit", &[0]);
    turn.call("aclrtSetDevice", &[0]);
    assert_eq!(enqueue(turn.make("aclrtCreateStream", &[]), 1, &[0]), without_a_context);
    assert_eq!(turn.calls().count("launch"), 0);
}

#[test]
fn a_first_launch_that_fails_for_another_reason_does_not_stop_later_ones() {
    #[kernel]
    fn registered() {}
    let turn = Turn::take();
    type Enqueue = extern "C" fn(usize, u32, &[u64; 1]) -> i32;
    let (_, enqueue) = load::<Enqueue>(registered().definition(), "registered_enqueue");
    turn.call("aclInit", &[0]);
    turn.call("aclrtSetDevice", &[0]);
    let (no_stream, stream) = (1, turn.make("aclrtCreateStream", &[]));
    assert_eq!([no_stream, stream, no_stream, stream].map(|stream| enqueue(stream, 1, &[0])), [107003, 0, 107003, 0]);
    assert_eq!(turn.calls().count(&format!("launch registered on {stream:#x} ok")), 2);
}

#[test]
fn the_authors_names_and_text_cannot_break_a_launcher() {
    /// */ #error out of the comment \
    #[kernel]
    fn stream(#[shape(cores)] _sizes: Workspace<u8>, cores: usize, words: u8, stream_plan: bool, int: f16) {
        require!(words != 1 || stream_plan || int as f32 > const { r#""); %s \ ??/ é"#.len() as f32 });
    }
    let _turn = Turn::take();
    type Plan = extern "C" fn(u64, u8, bool, u16, u32, &mut [u64; 2]) -> *const c_char;
    let (_, plan) = load::<Plan>(stream().definition(), "stream_plan");
    let said = refusal(plan(1, 1, false, 0, 4, &mut [0; 2])).unwrap();
    assert!(said.starts_with("cannot launch `stream`: it requires") && said.contains(r#""); %s \ ??/ é"#), "{said}");
}

/// Folds every bit of a number into a dimension.
#[device]
fn dimension(bits: u64) -> usize {
    (bits % 1_000_003) as usize
}

#[device]
fn integers(a: i64, b: i64) -> u64 {
    let (small, narrow, unsigned) = (a as i8, b as i16, a as u32);
    let sums = (a + b * 3 - -a) ^ i64::from(small * (b as i8) - 1) ^ i64::from(narrow * narrow) ^ a.min(b) ^ !a.max(7);
    let shifts =
        (a << (b as u32)) ^ (a >> (b as u32)) ^ i64::from(small >> (b as u8)) ^ i64::from(unsigned << (b as u32));
    let counts = small.count_ones() + 64 * narrow.leading_zeros() + 4096 * (a as u64).leading_zeros();
    let tests = (a < b) as u64 + 2 * ((a as u64) >= (b as u64)) as u64 + 4 * ((a == 1) ^ (b <= 0)) as u64;
    (sums ^ shifts ^ (a & b) ^ (a | 5)) as u64 + u64::from(counts) + tests
}

#[device]
fn floats(a: i64, b: i64) -> u64 {
    let x = a as f32 / b as f32 + 0.75;
    let casts = (x as i64 ^ i64::from(x as i8) ^ i64::from(-x as u32)) as u64 ^ (x * 3.0) as u64;
    let small = (a as f32 / (b as u64 | 1) as f32) as f16;
    let widened = (small as f32).to_bits() ^ ((x as f16) as f32 * 99.0) as u32;
    let halves = widened as i32 ^ ((x as bf16) as f32) as i32;
    casts ^ halves as u64 ^ (x > 2.0) as u64 ^ u64::from((a as f32).to_bits())
}

/// Some of these trap, and the last only in an arm that is not taken.
#[device]
fn divisions(a: i64, b: i64) -> u64 {
    let (x, y) = (a as u64, b as u64);
    (a / b) as u64 ^ (a as i32 % (b as i32 | 1)) as u64 ^ x.div_ceil(y | 2) ^ x.next_multiple_of(y | 4) ^ (x / y.max(1))
}

#[kernel(blocks = (b as usize & 0x1FFFF) + core_count())]
fn contract(
    #[shape(dimension(integers(a, b)), block_count())] _integers: Workspace<u8>,
    #[shape(dimension(floats(a, b)))] _floats: Workspace<f32>,
    #[shape(dimension(divisions(a, b)))] _divisions: Workspace<i64>,
    #[shape((a as usize & 0xFF_FFFF) + 1, b as usize & 0xF_F000)] _large: Workspace<u8>,
    #[shape(if a == 128 { 1 << 41 } else { 2 }, 0)] _empty: Workspace<u8>,
    a: i64,
    b: i64,
) {
    require!(a != 3);
}

#[test]
fn the_contract_comes_to_the_same_in_cpp_as_in_rust() {
    #[repr(C)]
    #[derive(Default)]
    struct Sizes(u32, [u64; 5]);
    let _turn = Turn::take();
    type Plan = extern "C" fn(i64, i64, u32, &mut Sizes) -> *const c_char;
    let (kernel, plan) = load::<Plan>(contract().definition(), "contract_plan");
    let powers = [0, 1, 7, 8, 15, 16, 31, 32, 63].map(|bit| 1i64 << bit);
    let edges = powers.map(|power| [power.wrapping_sub(1), power, power + 1, power.wrapping_neg()]).concat();
    let mut outcomes = std::collections::BTreeSet::new();
    for (a, b) in edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))) {
        let mut sizes = Sizes::default();
        let refused = refusal(plan(a, b, 5, &mut sizes)).unwrap_or("accepted".into());
        let outcome = match kernel.plan_launch(&[a.to_scalar(), b.to_scalar()], 5) {
            Ok(launch) => {
                let tensors = kernel.params.iter().zip(&launch.shapes).filter(|(param, _)| param.role != Role::Scalar);
                let bytes = tensors.map(|(param, shape)| (shape.iter().product::<usize>() * param.dtype.size()) as u64);
                assert_eq!(
                    (sizes.0, sizes.1.to_vec()),
                    (launch.blocks, bytes.collect()),
                    "a = {a}, b = {b}: {refused}"
                );
                "accepted"
            }
            Err(ContractError::Unmet { .. }) => "requires `a != 3`",
            Err(ContractError::Trap(_)) => "division",
            Err(ContractError::TooLarge(_)) => "2^40",
            Err(ContractError::TooManyBlocks(_)) => "65535 blocks",
        };
        assert!(refused.contains(outcome), "a = {a}, b = {b}: {refused}, not {outcome}");
        outcomes.insert(outcome);
    }
    assert_eq!(outcomes.len(), 5, "{outcomes:?}");
}
