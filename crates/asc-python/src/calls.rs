//! Work that is done without the GIL, and what the interpreter still needs meanwhile: its signals and its forks.
//!
//! A child has only the thread that forked, so a lock that another thread held would never be released there. A fork
//! therefore waits until every call has ended or is at a checkpoint, where it holds none.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use asc_runtime::Interruption;
use pyo3::prelude::*;

use crate::reserve;

/// Taking the GIL can take as long as the interpreter's switch interval, so a call does it only this often.
const PAUSE_INTERVAL: Duration = Duration::from_millis(40);

/// Shared by the calls that may hold a lock, and held whole across a fork.
static WORKING: RwLock<()> = RwLock::new(());
/// On the way to [`WORKING`], so that calls which come and go cannot keep a fork waiting.
static TURNSTILE: Mutex<()> = Mutex::new(());

struct Call {
    /// A hook that runs during a fork may make a call too, and has the process to itself already.
    _working: Option<RwLockReadGuard<'static, ()>>,
    next_pause: Instant,
}

struct Fork {
    _working: RwLockWriteGuard<'static, ()>,
    _turnstile: MutexGuard<'static, ()>,
}

thread_local! {
    static CALL: RefCell<Option<Call>> = const { RefCell::new(None) };
    static FORK: RefCell<Option<Fork>> = const { RefCell::new(None) };
    /// Whether this is the interpreter's main thread, once that has been asked.
    static HANDLES_SIGNALS: Cell<Option<bool>> = const { Cell::new(None) };
}

/// The GIL must not be held: a fork that this waits for may need it.
fn start_working() {
    let working = FORK.with_borrow(Option::is_none).then(|| {
        let _turnstile = TURNSTILE.lock().unwrap_or_else(PoisonError::into_inner);
        WORKING.read().unwrap_or_else(PoisonError::into_inner)
    });
    CALL.set(Some(Call { _working: working, next_pause: Instant::now() + PAUSE_INTERVAL }));
}

/// Ends this thread's call when it is dropped, even by a panic.
struct StopsWorking;

impl Drop for StopsWorking {
    fn drop(&mut self) {
        CALL.set(None);
    }
}

/// Lets other threads run during `work`.
pub fn without_gil<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    reserve::replenish()?;
    Ok(py.detach(|| {
        start_working();
        let _stops = StopsWorking;
        work()
    }))
}

/// Lets forks happen during `pause`.
fn pausing<T>(pause: impl FnOnce() -> T) -> T {
    let was_working = CALL.take().is_some();
    let result = pause();
    was_working.then(start_working);
    result
}

/// Runs Python in the middle of a call. That Python may fork, or make calls of its own.
pub fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> PyResult<T> {
    pausing(|| Python::attach(call))
}

/// Ends a launch if memory has run short or a signal's handler raises.
pub fn checkpoint() -> Result<(), Interruption> {
    reserve::replenish()?;
    if CALL.with_borrow(|call| call.as_ref().is_some_and(|call| Instant::now() >= call.next_pause)) {
        // An interpreter that is shutting down has no more signals to handle.
        let attend = || (HANDLES_SIGNALS.get() != Some(false)).then(|| Python::try_attach(handle_signals)).flatten();
        pausing(attend).transpose()?;
    }
    Ok(())
}

fn handle_signals(py: Python<'_>) -> PyResult<()> {
    py.check_signals()?;
    if HANDLES_SIGNALS.get().is_none() {
        let threading = py.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        HANDLES_SIGNALS.set(Some(main.eq(threading.call_method0("get_ident")?)?));
    }
    Ok(())
}

#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    py.detach(|| {
        let turnstile = TURNSTILE.lock().unwrap_or_else(PoisonError::into_inner);
        FORK.set(Some(Fork {
            _working: WORKING.write().unwrap_or_else(PoisonError::into_inner),
            _turnstile: turnstile,
        }));
    });
}

/// For both processes. In the child, the thread that forked has become the main one.
#[pyfunction]
pub fn after_fork() {
    FORK.set(None);
    HANDLES_SIGNALS.set(None);
}
