//! `Device::npu` and `Device::npu_within`.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use asc_kernel::prelude::*;
use asc_ops::Order;
use asc_runtime::{Device, Dtype, Error, Framework, Memory, Tensor};
use cann_stand_in::{CORES, LAUNCH_MICROSECONDS};

use crate::{MEMORY, Turn, rotate};

fn rotated(device: &Device, x: &[i32]) -> Result<Vec<i32>, Error> {
    let mut y = vec![0; x.len()];
    device.launch(rotate, (x, &mut y, x.len(), -1)).map(|()| y)
}

#[test]
fn a_barrier_kernel_runs_on_as_many_blocks_as_the_card_has_cores() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    assert_eq!((device.chip_model().name, device.core_count()), ("Ascend910B3", CORES as usize));
    assert_eq!(rotated(&device, &[1, 2, 3, 4, 5, 6]).unwrap(), [1, 2, 3, 4, 5, 0]);
    assert_eq!(rotated(&device, &[]).unwrap(), [0; 0]);
    let refusal = rotated(&device, &[0; 7]).unwrap_err().to_string();
    assert!(refusal.contains("would hang with 7 blocks on a chip of 6 cores"), "{refusal}");
    drop(device);
    let calls = turn.calls();
    assert_eq!(calls.count("launch"), 1);
    calls.assert_clean();
}

#[test]
fn operators_on_tensors_of_the_card_neither_copy_nor_wait() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let x = device.upload(&Tensor::new(&[2, 4], &[1.0f32, 4.0, 2.0, 3.0, 9.0, 7.0, 7.0, 8.0])).unwrap();
    let ks = device.upload(&Tensor::vector(&[1i64, 3])).unwrap();
    turn.calls();
    let best = asc_ops::topk_by_row(&device, &x, &ks, 3, Order::Descending).unwrap();
    let runs = asc_ops::unique_by_key(&device, &best.values, &[&best.indices]).unwrap();
    drop(best);
    let calls = turn.calls();
    assert_eq!(calls.count("launch") as u64, device.statistics().launches);
    assert_eq!(["aclrtMemcpy", "aclrtSynchronizeStream", "aclrtFree"].map(|call| calls.count(call)), [0; 3]);

    assert!(runs.count.is_on_card());
    let runs = runs.trimmed();
    assert_eq!(runs.keys.as_slice::<f32>(), [4.0, 0.0, 9.0, 8.0, 7.0]);
    assert_eq!(runs.values[0].as_slice::<i64>(), [1, -1, 0, 3, 1]);
}

#[test]
fn tensors_of_the_host_are_copied_once_each_way() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let mut keys = Tensor::vector(&[5.0f32, 5.0, 6.0, 6.0]);
    let count = asc_ops::unique_by_key_in_place(&device, &mut keys, &mut []).unwrap();
    assert!(!count.is_on_card());
    assert_eq!((keys.as_slice::<f32>(), count.as_slice::<i64>()), (&[5.0, 6.0, 6.0, 6.0][..], &[2][..]));
    let calls = turn.calls();
    assert_eq!((calls.count("aclrtMemcpy up"), calls.count("aclrtMemcpy down")), (1, 2));
}

#[test]
fn memory_is_reused_without_disturbing_queued_launches() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let mut y = device.empty(Dtype::I32, &[2]).unwrap();
    for round in 0..3 {
        turn.calls();
        device.launch(rotate, (&device.upload(&Tensor::vector(&[1, 2])).unwrap(), &mut y, 2, round)).unwrap();
        // These take the blocks of the input and the workspace, which the queued launch has yet to use.
        let others = [0; 2].map(|_| device.upload(&Tensor::vector(&[77, 77])).unwrap());
        assert_eq!(y.as_slice::<i32>(), [2 + round, 1 + round]);
        assert_eq!(others[1].as_slice::<i32>(), [77, 77]);
        assert_eq!(turn.calls().count("aclrtMalloc"), if round == 0 { 2 } else { 0 });
    }
}

#[test]
fn spare_memory_is_given_back_before_the_card_is_called_full() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    for eighths in [5, 6, 7] {
        device.empty(Dtype::U8, &[MEMORY / 8 * eighths]).unwrap();
    }
    let full = device.empty(Dtype::U8, &[2 * MEMORY]).unwrap_err();
    assert_eq!(full.to_string(), "aclrtMalloc failed with ACL error 207001: out of memory");
    drop(device);
    turn.calls().assert_clean();
}

#[test]
fn a_kernels_fault_shows_at_the_next_wait() {
    #[kernel(blocks = 1)]
    fn insist(n: i8) {
        assert!(n == -3);
    }
    let (_turn, device) = (Turn::take(), Device::npu(0).unwrap());
    device.launch(insist, (-3,)).and_then(|()| device.synchronize()).unwrap();
    device.launch(insist, (3,)).unwrap();
    let fault = device.synchronize().unwrap_err().to_string();
    assert!(fault.starts_with("aclrtSynchronizeStream failed with ACL error 507035: vector core exception"), "{fault}");
}

#[test]
fn a_tensor_is_taken_only_by_its_own_device() {
    let (_turn, device) = (Turn::take(), Device::npu(1).unwrap());
    let x = device.upload(&Tensor::vector(&[1, 2])).unwrap();
    for other in [Device::npu(0).unwrap(), Device::simulator()] {
        let refusal = other.launch(rotate, (&x, &mut [0; 2], 2, 0)).unwrap_err();
        assert_eq!(refusal.to_string(), "`x` belongs to another `Device`, on NPU 1");
    }
    let missing = Device::npu(3).err().unwrap();
    assert_eq!(missing.to_string(), "aclrtSetDevice failed with ACL error 107001: device 3 is not available");
}

#[test]
fn a_thread_keeps_its_own_context_and_one_without_can_launch() {
    let turn = Turn::take();
    turn.call("aclInit", &[0]);
    let theirs = turn.make("aclrtCreateContext", &[1]);
    let device = Device::npu(0).unwrap();
    assert_eq!(turn.make("aclrtGetCurrentContext", &[]), theirs);
    assert_eq!(rotated(&device, &[1, 2]).unwrap(), [1, 0]);
    std::thread::scope(|scope| _ = scope.spawn(|| assert_eq!(rotated(&device, &[3, 4]).unwrap(), [3, 2])));
    drop(device);
    assert_eq!(turn.make("aclrtGetCurrentContext", &[]), theirs);
    turn.calls().assert_clean();
}

/// A caller with a stream that it changes, and one workspace.
struct Caller {
    stream: Arc<AtomicUsize>,
    workspace: usize,
}

// SAFETY: both come from the stand-in, and the test waits between launches.
unsafe impl Framework for Caller {
    fn stream(&self) -> Result<*mut c_void, Error> {
        Ok(std::ptr::without_provenance_mut(self.stream.load(Ordering::Relaxed)))
    }

    fn allocate(&self, _bytes: usize) -> Result<Memory, Error> {
        Ok(Memory::new(self.workspace, ()))
    }
}

#[test]
fn within_a_framework_it_only_launches() {
    let turn = Turn::take();
    turn.call("aclInit", &[0]);
    turn.make("aclrtCreateContext", &[1]);
    let streams = [0; 2].map(|_| turn.make("aclrtCreateStream", &[]));
    let [first, second, workspace] = [0; 3].map(|_| turn.make("aclrtMalloc", &[12, 0]));
    turn.call("aclrtMemcpy", &[first, 12, [1i32, 2, 3].as_ptr().expose_provenance(), 12, 1]);
    turn.calls();

    let stream = Arc::new(AtomicUsize::new(0));
    let device = Device::npu_within(Caller { stream: stream.clone(), workspace }, 1).unwrap();
    // SAFETY: both were allocated above, with three elements.
    let [mut x, mut y] =
        [first, second].map(|at| unsafe { device.borrow(Dtype::I32, &[3], Memory::new(at, ())) }.unwrap());
    for current in streams {
        stream.store(current, Ordering::Relaxed);
        device.launch(rotate, (&x, &mut y, 3, 10)).unwrap();
        let mut calls = turn.calls().0;
        calls.retain(|line| ["Get", "bisheng", "regist", "Reg", "Event"].iter().all(|word| !line.contains(word)));
        assert_eq!(calls, [format!("launch rotate on {current:#x} ok")]);
        turn.call("aclrtSynchronizeStream", &[current]);
        turn.calls();
        std::mem::swap(&mut x, &mut y);
    }
    assert_eq!(x.as_slice::<i32>(), [23, 21, 22]);
    [first, second, workspace].iter().for_each(|&memory| turn.call("aclrtFree", &[memory]));
}

#[test]
fn the_cards_clock_covers_only_the_work_that_is_given() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let launch = || rotated(&device, &[1]).map(drop);
    launch().unwrap();
    let time = device.time_on_card(|| launch().and(launch())).unwrap();
    assert_eq!((time.as_secs_f64() * 1e6 / LAUNCH_MICROSECONDS).round(), 2.0);
    assert!(device.time_on_card(|| rotated(&device, &[0; 7]).map(drop)).is_err());
    drop(device);
    turn.calls().assert_clean();
}
