//! What a launch may not do to the process that makes it, whatever the kernel and the arguments.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use asc_ir::{Inst, Op, Operand, ScalarOp};
use asc_kernel::prelude::*;
use asc_runtime::{Device, Dtype, Error, Program, Scalar, Via};

/// Enough for a launch to be spread over threads.
const LARGE: usize = 1 << 15;

/// Ends launches at its checkpoint with this number, and insists on being asked by this thread.
fn interrupted_at(checkpoint: usize) -> Device {
    let (caller, count) = (std::thread::current().id(), AtomicUsize::new(0));
    Device::simulator().fuel(u64::MAX).interruptible(move || {
        assert_eq!(std::thread::current().id(), caller);
        if count.fetch_add(1, Ordering::Relaxed) == checkpoint { Err("enough".into()) } else { Ok(()) }
    })
}

#[test]
fn a_launch_is_interrupted_whichever_core_runs_away() {
    #[kernel(alone = <false>, at_a_barrier = <true>)]
    fn spin<const MEETS: bool>(#[shape(LARGE)] x: Input<u32>, spinner: usize) {
        let mut odd = x[0];
        while block_index() == spinner && odd != 0 {
            odd += 2;
        }
        if MEETS {
            sync_all();
        }
    }
    let x = vec![1; LARGE];
    for (kernel, via) in [alone as fn() -> _, at_a_barrier].into_iter().flat_map(|k| [(k, Via::Ir), (k, Via::Cpp)]) {
        for spinner in 0..4 {
            let device = interrupted_at(20).via(via).threads(2).cores(4);
            let outcome = device.launch(kernel, (&x, spinner));
            assert!(matches!(&outcome, Err(Error::Interrupted(why)) if why.to_string() == "enough"), "{outcome:?}");
            device.launch(kernel, (&x, 4)).unwrap();
        }
    }
}

#[test]
fn long_work_in_few_iterations_is_interrupted() {
    #[kernel(blocks = 1)]
    fn fill(#[shape(LARGE)] y: Output<f32>) {
        for round in 0..2000 {
            y.store(Tile::filled(round as f32, LARGE));
        }
    }
    let mut y = vec![0.0; LARGE];
    assert!(matches!(interrupted_at(5).launch(fill, (&mut y,)), Err(Error::Interrupted(_))));
    assert!((1.0..1000.0).contains(&y[0]), "{}", y[0]);
}

#[test]
fn cores_that_race_on_threads_leave_some_cores_bytes() {
    #[kernel]
    fn racy(#[shape(LARGE)] y: InOut<u32>) {
        let own = Tile::filled(0x0101_0101 * (block_index() as u32 + 1), LARGE / 2);
        for _ in 0..200 {
            y[..LARGE / 2].store(own);
            y[LARGE / 2..].store(Tile::load(y[..LARGE / 2], LARGE / 2));
        }
    }
    let (device, mut y) = (|| Device::simulator().threads(4).cores(4), vec![0; LARGE]);
    device().sanitize(false).launch(racy, (&mut y,)).unwrap();
    assert!(y.iter().flat_map(|word| word.to_le_bytes()).all(|byte| (1..=4).contains(&byte)));
    assert!(device().launch(racy, (&mut y,)).unwrap_err().to_string().contains("race"));
}

#[kernel(blocks = 2)]
fn tally(#[shape(2, n)] y: Output<u32>, n: usize) {
    require!(n == 8);
    let mut counts = [0; 16];
    for i in 0..n {
        counts[i % 3] += 1;
    }
    sync_all();
    y.row(block_index()).store(Tile::filled(counts[block_index()] + counts[2], 8));
}

/// Runs `tally` after a change to its final IR.
fn run_changed(change: impl FnOnce(&mut asc_ir::Kernel), via: Via) -> Result<Vec<u32>, Error> {
    let mut kernel = asc_codegen::compile(tally().definition().build()).unwrap();
    change(&mut kernel);
    let n = Scalar::from_int(Dtype::U64, 8);
    let results = Device::simulator().via(via).run_allocating(&Program::new(kernel), &[n], Vec::new())?;
    Ok(results[0].1.as_slice().to_vec())
}

fn resize_arrays(kernel: &mut asc_ir::Kernel, len: u32) {
    kernel.vars.values_mut().for_each(|var| var.len = var.len.and(Some(len)));
}

#[test]
fn a_frame_may_be_larger_than_any_stack_that_there_was() {
    assert_eq!(run_changed(|kernel| resize_arrays(kernel, 1 << 16), Via::Ir).unwrap(), [5; 16]);
}

#[test]
fn malformed_ir_is_refused() {
    type Change = fn(&mut asc_ir::Kernel);
    fn first(kernel: &mut asc_ir::Kernel, op: Op, args: &[Operand]) {
        kernel.body.insert(0, Inst::new(op, args.iter().copied(), asc_ir::Kernel::ORIGIN));
    }
    let changes: [(Change, &str); 13] = [
        (|kernel| *kernel = tally().definition().build(), "not been through the passes"),
        (|kernel| first(kernel, Op::Break(asc_ir::Label::from_u32(0)), &[]), "not been through the passes"),
        (|kernel| kernel.name = "../tally".into(), "not an identifier"),
        (|kernel| kernel.sites[asc_ir::Kernel::ORIGIN].caller = Some(asc_ir::Kernel::ORIGIN), "source locations"),
        (|kernel| resize_arrays(kernel, 1 << 28), "array is too long"),
        (|kernel| kernel.buffers.values_mut().for_each(|buffer| buffer.offset = Some(1 << 20)), "beyond the Unified"),
        (|kernel| kernel.params[0].role = asc_ir::Role::Scalar, "does not match its value"),
        (|kernel| kernel.vars.clear(), "does not exist"),
        (|kernel| first(kernel, Op::Return, &[asc_ir::Value::from_u32(1 << 20).into()]), "does not exist"),
        (|kernel| kernel.body.reverse(), "out of scope"),
        (|kernel| first(kernel, Op::Scalar(ScalarOp::Div), &[]), "wrong operands"),
        (|kernel| kernel.contract.steps.clear(), "contract is damaged"),
        (|kernel| kernel.params[0].shape[0] = Operand::int(Dtype::U8, 2), "contract is damaged"),
    ];
    for via in [Via::Ir, Via::Cpp] {
        assert_eq!(run_changed(|_| {}, via).unwrap(), [5; 16]);
        for (change, words) in changes {
            let refusal = run_changed(change, via).expect_err(words);
            assert!(matches!(refusal, Error::Compile(_)) && refusal.to_string().contains(words), "{words}: {refusal}");
        }
    }
}

#[test]
fn counts_that_no_launch_can_have_are_refused() {
    let simulator = Device::simulator;
    for (device, words) in [
        (simulator().cores(0), "cores must be from 1 to 65535, but is 0"),
        (simulator().cores(65536), "but is 65536"),
        (simulator().chip(asc_ir::Chip { cores: 0, ..Default::default() }).cores(2), "but is 0"),
        (simulator().threads(0), "threads must be at least 1"),
    ] {
        let refusal = device.launch(tally, (&mut [0; 16], 8)).unwrap_err();
        assert!(matches!(refusal, Error::Argument(_)) && refusal.to_string().contains(words), "{refusal}");
    }
}

#[test]
fn untyped_numbers_must_be_of_the_parameters_types() {
    let device = Device::simulator();
    let program = device.load(tally().definition()).unwrap();
    for scalars in [&[][..], &[Scalar::from_int(Dtype::I8, 8)], &[Scalar::from_int(Dtype::U64, 8); 2]] {
        let refusal = device.plan(&program, scalars).unwrap_err().to_string();
        assert!(refusal.contains("`tally` takes the numbers (n: u64), not ("), "{refusal}");
    }
}

/// If each barrier looked at all that was written before it, this would take a quarter of an hour and not a second.
#[test]
fn writes_that_leave_gaps_do_not_slow_later_barriers() {
    #[kernel(blocks = 8)]
    fn gaps(
        #[shape(rounds * 8, 16)]
        #[partial]
        y: Output<f32>,
        rounds: usize,
    ) {
        let tile = Tile::filled(1.0, 8);
        for round in 0..rounds {
            y.row((rounds - 1 - round) * 8 + block_index()).store(tile);
            sync_all();
        }
    }
    let (rounds, deadline) = (60_000, Instant::now() + Duration::from_secs(300));
    let hang_guard = move || if Instant::now() < deadline { Ok(()) } else { Err("it has all but hung".into()) };
    let mut y = vec![0.0; rounds * 8 * 16];
    Device::simulator().threads(1).interruptible(hang_guard).launch(gaps, (&mut y, rounds)).unwrap();
    assert!(y.chunks(16).all(|row| row[..8] == [1.0; 8] && row[8..] == [0.0; 8]));
}
