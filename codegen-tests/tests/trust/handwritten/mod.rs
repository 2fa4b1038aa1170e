//! AscendC that our emitter did not write.

mod pyasc;

use std::path::{Path, PathBuf};

use asc_runtime::{Device, Dtype, Error, ForeignArg, ForeignKernel, HostParam, Role, Scalar, Tensor};

use crate::{marked, reported};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/trust/handwritten").join(name)
}

fn try_load(file: &Path, kernel: &str) -> Result<ForeignKernel, Error> {
    // SAFETY: the globals of these files are plain numbers.
    unsafe { Device::simulator().load_cpp(file, kernel) }
}

fn load(file: &str, kernel: &str) -> ForeignKernel {
    try_load(&fixture(file), kernel).unwrap()
}

/// Runs a kernel that takes `inputs`, then `output`, then `numbers`, and gives the output.
fn run(
    device: &Device,
    kernel: &ForeignKernel,
    inputs: &[&[f32]],
    (role, dtype, len): (Role, Dtype, usize),
    numbers: &[usize],
) -> Result<Tensor, Error> {
    let mut args: Vec<_> =
        inputs.iter().map(|x| ForeignArg::Tensor("x".into(), Role::Input, Tensor::vector(x))).collect();
    args.push(ForeignArg::Tensor("y".into(), role, Tensor::zeros(dtype, &[len])?));
    let mut numbers = numbers.iter();
    args.extend(kernel.params()[args.len()..].iter().map(|param| match *param {
        HostParam::Scalar(dtype) => ForeignArg::Scalar(Scalar::from_int(dtype, *numbers.next().unwrap() as i128)),
        HostParam::Pointer(_) => ForeignArg::Tensor("ffts_addr".into(), Role::Input, Tensor::vector(&[0u64])),
    }));
    // SAFETY: the mistakes of these kernels are all in calls of AscendC, which are checked.
    unsafe { device.run_cpp(kernel, &mut args) }?;
    let ForeignArg::Tensor(.., output) = args.swap_remove(inputs.len()) else { unreachable!("it was pushed above") };
    Ok(output)
}

fn rising(len: usize) -> Vec<f32> {
    (1..=len).map(|value| value as f32).collect()
}

/// Scores with ties, and their positions from the largest to the smallest.
fn scores_and_order(len: usize) -> (Vec<f32>, Vec<u32>) {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    let (scores, mut order): (Vec<f32>, Vec<u32>) = (0..len as u32).map(|at| (f32::from(rng.u8(..)), at)).unzip();
    order.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
    (scores, order)
}

#[test]
fn each_mistake_is_reported_on_its_line() {
    let (kernel, device) = (load("mistakes.cpp", "mistakes"), Device::simulator().cores(2).fuel(100_000));
    let source = std::fs::read_to_string(fixture("mistakes.cpp")).unwrap();
    for (number, case) in source.split("    case ").skip(1).enumerate() {
        let outcome = run(&device, &kernel, &[&rising(64)], (Role::PartialOutput, Dtype::F32, 64), &[number]);
        let report = reported(outcome.map(drop));
        assert!(case.contains(&marked(&report.trace[0], "// error: ").unwrap()), "case {number}: {report}");
        let sides = report.notes.iter().filter_map(|note| marked(note.trace.first()?, "// other side"));
        assert_eq!(sides.count() > 0, case.contains("// other side"), "case {number}: {report}");
    }
}

#[test]
fn queues_order_the_pipes() {
    let (kernel, x) = (load("kernels.cpp", "queued"), rising(3 * 5 * 64));
    let y = run(&Device::simulator().cores(3).hostile(1), &kernel, &[&x], (Role::Output, Dtype::F32, x.len()), &[5]);
    assert_eq!(y.unwrap().as_slice::<f32>(), x.iter().map(|x| 2.0 * x).collect::<Vec<_>>());
    let short = run(&Device::simulator().cores(3), &kernel, &[&x], (Role::Output, Dtype::F32, x.len()), &[4]);
    assert!(short.unwrap_err().to_string().contains("192 elements of the output `y` are never written"));
}

#[test]
fn auto_sync_orders_the_scalar_and_vector_units_but_not_copies() {
    let kernel = load("kernels.cpp", "needs_auto_sync");
    let run = |auto_sync, loads_in_time| {
        let device = Device::simulator().cores(1).assume_auto_sync(auto_sync);
        run(&device, &kernel, &[&rising(64)], (Role::Output, Dtype::F32, 64), &[loads_in_time])
    };
    assert_eq!(run(true, 1).unwrap().as_slice::<f32>()[..3], [4.0, 6.0, 8.0]);
    assert!(reported(run(false, 1).map(drop)).message.contains("on pipe S"));
    assert!(reported(run(true, 0).map(drop)).message.contains("MTE2"));
}

#[test]
fn what_auto_sync_makes_the_scalar_unit_wait_for_precedes_later_copies() {
    let (kernel, device) = (load("kernels.cpp", "overwritten"), Device::simulator().cores(1).assume_auto_sync(true));
    let y = run(&device, &kernel, &[], (Role::Output, Dtype::I32, 8), &[]);
    assert_eq!(y.unwrap().as_slice::<i32>(), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn the_sort_wrappers_sort_stably() {
    let (kernel, device) = (load("kernels.cpp", "sorted"), Device::simulator().cores(1).hostile(2));
    for groups in (1..=70).chain([128, 129, 255]) {
        let (scores, order) = scores_and_order(32 * groups);
        let y = run(&device, &kernel, &[&scores], (Role::Output, Dtype::U32, scores.len()), &[groups]);
        assert!(y.unwrap().as_slice::<u32>() == order, "{groups} groups");
    }
}

#[test]
fn halves_convert_as_in_rust() {
    // Every exponent and every bit that a half keeps; then the cases just below, at and just above a tie.
    let kept = (0..1 << 19).map(|high: u32| high << 13).filter(|bits| matches!(bits >> 23 & 0xff, 0 | 100..=144 | 255));
    let x: Vec<_> = kept.flat_map(|bits| [0, 1, 0xfff, 0x1000, 0x1001].map(|low| f32::from_bits(bits | low))).collect();
    let (kernel, device) = (load("kernels.cpp", "rounded"), Device::simulator().cores(1).sanitize(false));
    let y = run(&device, &kernel, &[&x], (Role::Output, Dtype::F32, x.len() + 1), &[x.len()]).unwrap();
    let expected: Vec<_> = x.iter().map(|&x| asc_kernel::f16::from_f32(x).to_f32()).chain([65504.0]).collect();
    assert_eq!(y, Tensor::vector(&expected));
}

#[test]
fn a_count_of_cores_that_no_launch_can_have_is_refused() {
    let kernel = load("kernels.cpp", "overwritten");
    for cores in [0, 65536] {
        let refusal = run(&Device::simulator().cores(cores), &kernel, &[], (Role::Output, Dtype::I32, 8), &[]);
        assert!(refusal.unwrap_err().to_string().contains("cores must be from 1 to 65535"));
    }
}

#[test]
fn a_call_that_is_not_covered_is_named() {
    let error = try_load(&fixture("uncovered.cpp"), "uncovered").err().unwrap().to_string();
    let headline = error.lines().next().unwrap();
    assert!(headline.contains("uncovered.cpp:6:") && headline.contains("does not cover `Mmad`"), "{error}");
}

#[test]
fn a_kernel_that_the_file_lacks_is_named() {
    let error = try_load(&fixture("kernels.cpp"), "absent").err().unwrap();
    assert!(error.names_no_kernel(), "{error}");
}
