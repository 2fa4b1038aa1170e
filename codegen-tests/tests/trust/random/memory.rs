//! Kernels that stress placement and synchronisation give what the interpreter says, whichever passes run.

use std::cell::Cell;

use asc_codegen::Options;
use asc_ir::{Kernel, Scalar};
use asc_runtime::{Device, Dtype, Program, Tensor, Via};

use super::choices::for_many;
use super::generate::{BLOCK, CORES, SLAB, generate};
use super::interpret::interpret;

/// The limits that a generated kernel may run into.
const REFUSALS: [&str; 2] = ["a variable may keep it for any number", "nested pipelined loops need"];

fn agrees(built: &Kernel, program: &Program, seed: u64, via: Via) -> Result<(), String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    for n in 0..4 {
        let mut memory = vec![Vec::new(); 4];
        memory.iter_mut().for_each(|tensor| tensor.extend((0..CORES * SLAB).map(|_| rng.i32(..))));
        let inputs = memory[..2].iter().map(|elements| Tensor::vector(elements)).collect();
        let scalars = [n, BLOCK.wrapping_neg()].map(|number| Scalar::from_bits(Dtype::U64, number));
        interpret(built, &mut memory, &scalars, CORES);
        let device = Device::simulator().cores(CORES as u32).via(via).hostile(seed + n);
        let results = device.run_allocating(program, &scalars, inputs).map_err(|fault| fault.to_string())?;
        if let Some(((name, _), _)) =
            results.iter().zip(&memory[1..]).find(|(got, want)| got.1.as_slice::<i32>() != *want)
        {
            return Err(format!("`{name}` is wrong with n = {n}"));
        }
    }
    Ok(())
}

fn check(share: f64, options: Options, via: Via) {
    let (tried, refused) = (Cell::new(0), Cell::new(0));
    for_many(share, 1200, |mut choices| {
        let (seed, built) = (choices.among(0..=9999), generate(choices));
        tried.set(tried.get() + 1);
        match asc_codegen::compile_with(built.clone(), options).map(Program::new) {
            Ok(program) => {
                agrees(&built, &program, seed, via).map_err(|fault| format!("{fault}\n{}", program.kernel()))
            }
            Err(errors) if errors.0.iter().all(|error| REFUSALS.iter().any(|limit| error.message.contains(limit))) => {
                refused.set(refused.get() + 1);
                Ok(())
            }
            Err(errors) => Err(format!("{errors}\n{built}")),
        }
    });
    assert!(refused.get() <= tried.get() / 4 + 1, "{refused:?} of {tried:?} kernels were refused");
}

#[test]
fn with_every_pass() {
    check(1.0, Options::default(), Via::Ir);
}

#[test]
fn with_each_pass_left_out() {
    let all = Options::default();
    for options in
        [Options { simplify: false, ..all }, Options { pipeline: false, ..all }, Options { reuse: false, ..all }]
    {
        check(0.3, options, Via::Ir);
    }
}

#[test]
fn as_emitted_cpp() {
    check(0.03, Options::default(), Via::Cpp);
}
