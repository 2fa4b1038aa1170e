//! Random kernels give what an interpreter says they mean, with no fault, whichever passes run and by either route.
//!
//! `ASC_CASES` sets how many seeds are tried.

mod generate;
mod interpret;

use asc_codegen::Options;
use asc_ir::{Kernel, Scalar};
use asc_runtime::{Device, Dtype, Program, Tensor, Via};

use self::generate::{CORES, SLAB, generate};
use self::interpret::interpret;

/// The limits that a generated kernel may run into.
const REFUSALS: [&str; 2] = ["a variable may keep it for any number", "nested pipelined loops need"];

fn cases() -> u64 {
    std::env::var("ASC_CASES").map_or(300, |cases| cases.parse().expect("ASC_CASES is a number"))
}

fn agrees(built: &Kernel, program: &Program, seed: u64, via: Via) -> Result<(), String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    for n in 0..4 {
        let mut memory = vec![Vec::new(); 4];
        memory.iter_mut().for_each(|tensor| tensor.extend((0..CORES * SLAB).map(|_| rng.i32(..))));
        let inputs = memory[..2].iter().map(|elements| Tensor::vector(elements)).collect();
        interpret(built, &mut memory, n);
        let device = Device::simulator().cores(CORES as u32).via(via).hostile(seed + n);
        let results = device
            .run_allocating(program, &[Scalar::from_int(Dtype::U64, n.into())], inputs)
            .map_err(|fault| fault.to_string())?;
        if let Some(((name, _), _)) =
            results.iter().zip(&memory[1..]).find(|(got, want)| got.1.as_slice::<i32>() != *want)
        {
            return Err(format!("`{name}` is wrong with n = {n}"));
        }
    }
    Ok(())
}

/// Tries the first `cases` seeds, and shows the shortest kernel that fails.
fn check(cases: u64, options: Options, via: Via) {
    let (mut failures, mut refused) = (Vec::new(), 0);
    for seed in 0..cases {
        let built = generate(seed);
        let outcome = match asc_codegen::compile_with(built.clone(), options).map(Program::new) {
            Ok(program) => {
                agrees(&built, &program, seed, via).map_err(|fault| format!("{fault}\n{}", program.kernel()))
            }
            Err(errors) if errors.0.iter().all(|error| REFUSALS.iter().any(|limit| error.message.contains(limit))) => {
                refused += 1;
                Ok(())
            }
            Err(errors) => Err(format!("{errors}\n{built}")),
        };
        failures.extend(outcome.err().map(|failure| format!("seed {seed}: {failure}")));
    }
    failures.sort_by_key(String::len);
    let headlines: Vec<_> = failures.iter().take(12).filter_map(|failure| failure.lines().next()).collect();
    assert!(failures.is_empty(), "{} seeds fail with {options:?}: {headlines:#?}\n{}", failures.len(), failures[0]);
    assert!(refused <= cases / 4 + 1, "{refused} of {cases} kernels were refused");
}

#[test]
fn with_every_pass() {
    check(cases(), Options::default(), Via::Ir);
}

#[test]
fn with_each_pass_left_out() {
    let all = Options::default();
    for options in
        [Options { simplify: false, ..all }, Options { pipeline: false, ..all }, Options { reuse: false, ..all }]
    {
        check(cases() / 3, options, Via::Ir);
    }
}

#[test]
fn as_emitted_cpp() {
    check(cases() / 30, Options::default(), Via::Cpp);
}
