//! The host threads of a launch. The caller's is one of them, and it never waits for the others for long at a time.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use crate::supplies::has_room;

const LONGEST_WAIT: Duration = Duration::from_millis(5);

/// Kernels run on stacks of their own, so a thread's has little to hold.
const STACK_BYTES: usize = 256 * 1024;
/// What the C library may have to map for a new thread's first allocations. It ends the process if it cannot.
const START_BYTES: usize = 1 << 20;

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Which of a launch's threads this is.
#[derive(Clone, Copy)]
pub struct Seat {
    pub number: usize,
    pub of: usize,
}

impl Seat {
    pub fn is_callers(self) -> bool {
        self.number == 0
    }
}

/// `wanted`, unless the host's memory is too short to start them.
pub fn usable_threads(wanted: usize) -> usize {
    if has_room((wanted - 1) * (STACK_BYTES + START_BYTES)) { wanted } else { 1 }
}

/// Does `work` on each of `most` threads, or on fewer if the host will not start them all.
pub fn on_threads(most: usize, while_waiting: impl Fn(), work: impl Fn(Seat) + Sync) {
    if most == 1 {
        return work(Seat { number: 0, of: 1 });
    }
    let (work, started, (running, all_ended)) = (&work, &OnceLock::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        let start = |number| {
            let running = running.clone();
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                work(Seat { number, of: *started.wait() });
                drop(running);
            })
        };
        let threads = 1 + (1..most).map_while(|number| start(number).ok()).count();
        drop(running);
        work(Seat { number: 0, of: *started.get_or_init(|| threads) });
        while all_ended.recv_timeout(LONGEST_WAIT) == Err(RecvTimeoutError::Timeout) {
            while_waiting();
        }
    });
}

/// A barrier at which the last thread to arrive decides whether all go on.
#[derive(Default)]
pub struct Meeting {
    state: Mutex<State>,
    is_over: Condvar,
}

#[derive(Default)]
struct State {
    round: u64,
    arrived: usize,
    goes_on: bool,
}

impl Meeting {
    /// Gives what `decide` said. The caller's thread does `while_waiting` now and then.
    pub fn meet(&self, seat: Seat, while_waiting: impl Fn(), decide: impl FnOnce() -> bool) -> bool {
        if seat.of == 1 {
            return decide();
        }
        let mut state = locked(&self.state);
        let round = state.round;
        state.arrived += 1;
        if state.arrived == seat.of {
            drop(state);
            let goes_on = decide();
            *locked(&self.state) = State { round: round + 1, arrived: 0, goes_on };
            self.is_over.notify_all();
            return goes_on;
        }
        while state.round == round {
            let (woken, wait) = self.is_over.wait_timeout(state, LONGEST_WAIT).unwrap_or_else(PoisonError::into_inner);
            state = woken;
            if wait.timed_out() && seat.is_callers() {
                drop(state);
                while_waiting();
                state = locked(&self.state);
            }
        }
        state.goes_on
    }
}
