//! What a kernel's fault leaves behind, on a stream that goes on after it.

use asc_kernel::prelude::*;
use asc_runtime::{Device, Dtype, Error, ForeignArg, Role, Tensor, files};

use crate::{MEMORY, Turn};

#[kernel(blocks = 1)]
fn halve(#[shape(1)] x: Input<i32>, #[shape(1)] y: Output<i32>) {
    assert!(x[0] % 2 == 0);
    y[0] = x[0] / 2;
}

fn halved(device: &Device, x: &Tensor) -> Result<Tensor, Error> {
    let mut y = device.empty(Dtype::I32, &[1])?;
    device.launch(halve, (x, &mut y)).map(|()| y)
}

fn number(device: &Device, value: i32) -> Tensor {
    device.upload(&Tensor::vector(&[value])).unwrap()
}

#[track_caller]
fn assert_faulted<T>(outcome: Result<T, Error>) {
    let said = outcome.err().expect("it fails").to_string();
    assert!(said.contains("507035"), "{said}");
}

#[test]
fn what_a_failed_launch_wrote_is_never_taken_for_a_result() {
    let (_turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let (odd, earlier) = (number(&device, 3), halved(&device, &number(&device, 8)).unwrap());
    device.synchronize().unwrap();
    let mut failed = halved(&device, &odd).unwrap();
    let derived = halved(&device, &failed).unwrap();
    assert_faulted(device.synchronize());
    device.synchronize().unwrap();

    assert_faulted(failed.try_bytes());
    assert_faulted(derived.into_host());
    assert_faulted(halved(&device, &failed));
    assert!(files::write_npy(&failed, Vec::new()).is_err());
    device.launch(halve, (&earlier, &mut failed)).unwrap();
    assert_eq!(failed.as_slice::<i32>(), [2]);
}

#[test]
fn a_wait_for_memory_does_not_swallow_a_fault() {
    let (turn, device) = (Turn::take(), Device::npu(0).unwrap());
    device.empty(Dtype::U8, &[MEMORY / 8 * 5]).unwrap();
    let failed = halved(&device, &number(&device, 3)).unwrap();
    device.empty(Dtype::U8, &[MEMORY / 8 * 6]).unwrap();
    assert_faulted(device.synchronize());
    assert_faulted(failed.into_host());
    drop(device);
    turn.calls().assert_clean();
}

#[test]
fn printing_comparing_and_cloning_neither_panic_nor_swallow_a_fault() {
    let (_turn, device) = (Turn::take(), Device::npu(0).unwrap());
    let failed = || halved(&device, &number(&device, 3)).unwrap();

    assert!(format!("{:?}", failed()).starts_with("int32 [1]\n<unreadable: aclrtSynchronizeStream failed"));
    assert_faulted(device.synchronize());

    assert_ne!(failed(), Tensor::vector(&[1]));
    assert_faulted(device.synchronize());

    let mut clone = failed().clone();
    assert_faulted(device.synchronize());
    assert_faulted(device.launch(halve, (&[2], &mut clone)));
    assert_faulted(clone.into_host());

    let sound = number(&device, 4);
    failed();
    assert_eq!(sound.clone(), Tensor::vector(&[4]));
    assert_faulted(device.synchronize());
}

#[test]
fn hand_written_cpp_refuses_a_cards_tensor() {
    let (_turn, card, simulator) = (Turn::take(), Device::npu(0).unwrap(), Device::simulator());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "#include \"kernel_operator.h\"\nextern \"C\" __global__ __aicore__ void k(GM_ADDR) {}")
        .unwrap();
    let mut args = [ForeignArg::Tensor("x".into(), Role::InOut, number(&card, 1))];
    // SAFETY: the kernel does nothing.
    let refusal = unsafe { simulator.run_cpp(&simulator.load_cpp(file.path(), "k").unwrap(), &mut args) };
    assert!(refusal.unwrap_err().to_string().starts_with("`x` is on a card"));
}
