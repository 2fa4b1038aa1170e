//! Barrier kernels on several streams, for each release of CANN.

use asc_kernel::prelude::*;
use asc_runtime::Device;
use cann_stand_in::CORES;

use crate::launcher::load;
use crate::{Turn, rotate};

type Enqueue = extern "C" fn(usize, u32, &[u64; 1]) -> i32;

#[kernel]
fn meet() {
    sync_all();
}

#[kernel]
fn meet_twice() {
    sync_all();
    sync_all();
}

/// Two libraries, each opened apart from the other.
fn two_kernels() -> [Enqueue; 2] {
    [load(meet().definition(), "meet_enqueue").1, load(meet_twice().definition(), "meet_twice_enqueue").1]
}

impl Turn {
    fn with_card(self, index: usize) -> Self {
        self.call("aclInit", &[0]);
        self.call("aclrtSetDevice", &[index]);
        self
    }

    /// Fills the card from two new streams and the default one in turn, and waits for them in the other order.
    fn launch_on_three_streams(&self, kernels: [Enqueue; 2]) {
        let streams = [self.make("aclrtCreateStream", &[]), 0, self.make("aclrtCreateStream", &[])];
        for (&stream, enqueue) in streams.iter().cycle().zip(kernels.repeat(3)) {
            assert_eq!(enqueue(stream, CORES, &[0]), 0);
        }
        streams.iter().rev().for_each(|&stream| self.call("aclrtSynchronizeStream", &[stream]));
        streams.iter().filter(|&&stream| stream != 0).for_each(|&stream| self.call("aclrtDestroyStream", &[stream]));
    }
}

#[test]
fn they_never_hang_and_take_turns_only_where_the_scheduler_cannot_help() {
    for (release, waits) in [("80500000", 5), ("90000000", 5), ("90100000", 0)] {
        let turn = Turn::take().with_release(release).with_card(0);
        let kernels = two_kernels();
        // Another test may have left its last turn on the card. This round ends on a stream that it destroys.
        turn.launch_on_three_streams(kernels);
        turn.calls();
        turn.launch_on_three_streams(kernels);
        let calls = turn.calls();
        assert_eq!((calls.count("launch"), calls.count("aclrtStreamWaitEvent")), (6, waits), "{release}");
        assert_eq!(calls.count("aclrtSynchronizeStream"), 3, "a launch does not hold the host up");
    }
}

#[test]
fn a_kernel_without_a_barrier_states_its_type_in_every_release() {
    #[kernel]
    fn alone() {}
    for release in ["80500000", "90000000", "90100000"] {
        let turn = Turn::take().with_release(release).with_card(0);
        let (_, enqueue) = load::<Enqueue>(alone().definition(), "alone_enqueue");
        assert_eq!(enqueue(0, 2 * CORES, &[0]), 0);
        turn.call("aclrtSynchronizeStream", &[0]);
        assert_eq!(turn.calls().count("aclrtRecordEvent"), 0);
    }
}

#[test]
fn rust_and_c_take_turns_with_each_other() {
    let (turn, device) = (Turn::take().with_card(0), Device::npu(0).unwrap());
    let [enqueue, _] = two_kernels();
    let (stream, x) = (turn.make("aclrtCreateStream", &[]), [1, 2, 3, 4, 5, 6]);
    assert_eq!(enqueue(stream, CORES, &[0]), 0);
    let mut y = [0; 6];
    device.launch(rotate, (&x, &mut y, 6, 0)).unwrap();
    assert_eq!(y, [2, 3, 4, 5, 6, 1]);
    turn.call("aclrtSynchronizeStream", &[stream]);
}

#[test]
fn a_turn_does_not_outlive_its_device() {
    let (turn, kernels) = (Turn::take(), two_kernels());
    for _ in 0..2 {
        turn.call("aclInit", &[0]);
        turn.call("aclrtSetDevice", &[UNSHARED_CARD]);
        assert_eq!(kernels[0](0, CORES, &[0]), 0);
        turn.call("aclrtSynchronizeStream", &[0]);
        turn.call("aclrtResetDevice", &[UNSHARED_CARD]);
    }
}

/// No other test sets it, so a reset takes it down.
const UNSHARED_CARD: usize = 2;

#[test]
fn a_launch_can_be_captured_in_a_graph() {
    let (turn, [enqueue, _]) = (Turn::take().with_card(0), two_kernels());
    let [before, captured] = [0; 2].map(|_| turn.make("aclrtCreateStream", &[]));
    assert_eq!(enqueue(before, CORES, &[0]), 0);
    turn.call("aclmdlRICaptureBegin", &[captured, 0]);
    assert_eq!(enqueue(captured, CORES, &[0]), 0);
    turn.call("aclrtSynchronizeStream", &[before]);
}
