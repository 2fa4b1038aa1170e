//! The three kernels of the pyasc benchmark, as pyasc emits them.

use std::path::Path;
use std::process::Command;

use asc_runtime::{Device, Dtype, ForeignKernel, Role};

use super::{rising, run, scores_and_order};

fn emitted(name: &str) -> ForeignKernel {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/asc-build/benches/peers/pyasc_compile.py");
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("pyasc_{name}.cpp"));
    let python = std::env::var_os("PYASC_PYTHON").expect("PYASC_PYTHON names an interpreter that has pyasc");
    assert!(Command::new(python).arg(script).args(["--emit", name, "-o"]).arg(&file).status().unwrap().success());
    super::try_load(&file, name).unwrap()
}

#[test]
#[ignore = "needs pyasc, in the interpreter that PYASC_PYTHON names"]
fn merge4_merges() {
    let record = |rank: usize| [-(rank as f32), rank as f32];
    let queues: Vec<_> = (0..64).flat_map(|at| record(at % 16 * 4 + at / 16)).collect();
    let y = run(&Device::simulator().cores(1), &emitted("merge4"), &[&queues], (Role::Output, Dtype::F32, 256), &[]);
    assert_eq!(y.unwrap().as_slice::<f32>(), (0..64).chain(0..64).flat_map(record).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs pyasc, in the interpreter that PYASC_PYTHON names"]
fn vector_add_adds() {
    let (x, device) = (rising(4 * 5 * 2048), Device::simulator().cores(4));
    let y = run(&device, &emitted("vector_add"), &[&x, &x], (Role::Output, Dtype::F32, x.len()), &[5]);
    assert!(y.unwrap().as_slice::<f32>() == x.iter().map(|x| 2.0 * x).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs pyasc, in the interpreter that PYASC_PYTHON names"]
fn argsort_sorts() {
    let kernel = emitted("argsort");
    for n in [1, 31, 100, 1000, 2048] {
        let (scores, order) = scores_and_order(n);
        let device = Device::simulator().cores(2).hostile(n as u64);
        let y = run(&device, &kernel, &[&scores.repeat(5)], (Role::Output, Dtype::U32, 5 * n), &[5, n]);
        assert!(y.unwrap().as_slice::<u32>() == order.repeat(5), "rows of {n}");
    }
}
