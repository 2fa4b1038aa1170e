//! Runs the blocks of a launch on threads.
//!
//! Blocks that meet at barriers are coroutines, since there are far more of them than threads. Results, output and the
//! fault that is reported do not depend on the number of threads.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use asc_ir::{Diagnostic, Dtype, Frame, Role, Scalar};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use fearless_simd::Level;

use crate::core::{Core, Pause};
use crate::fault::{Fault, Result, fault};
use crate::memory::GlobalTensor;
use crate::sanitizer::{ByteSet, History};
use crate::timing::{Modelling, Profile, Rates, Timeline};

/// A kernel that the simulator can run.
pub trait Executable: Send + Sync {
    /// Runs one block.
    #[doc(hidden)]
    fn run(&self, core: &mut Core<'_>);

    /// The kernel's name.
    fn name(&self) -> &str;

    /// The place that it numbers `site`, innermost call first.
    fn trace(&self, site: u32) -> Vec<Frame>;

    /// The name of the buffer that it numbers `buffer`.
    fn buffer_name(&self, buffer: u32) -> String;

    /// How much of the Unified Buffer it may use.
    fn ub_bytes(&self) -> u64;

    /// The bytes of that which may matter across a barrier, if they are known.
    #[doc(hidden)]
    fn ub_kept_at_barriers(&self) -> Option<&ByteSet> {
        None
    }

    /// Whether its blocks meet at barriers.
    fn syncs_cores(&self) -> bool;
}

/// How a launch is simulated.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether the sanitizer runs. Bounds, alignment and ranges are checked regardless.
    pub sanitize: bool,
    /// Whether the sanitizer takes the vendor compiler's automatic synchronisation for granted.
    pub assume_auto_sync: bool,
    /// Varies what the hardware leaves unspecified, by this seed.
    pub hostile: Option<u64>,
    /// The most host threads to use.
    pub threads: usize,
    /// The host's SIMD instruction set.
    pub level: Level,
    /// After roughly this many cycles, a block is taken to be running away.
    pub fuel: u64,
    /// Whether the timing model runs.
    pub modelling: Option<Modelling>,
    /// Kept up to date for another thread to read.
    pub progress: Arc<Mutex<Progress>>,
}

/// How far the latest launch has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The kernel's name.
    pub kernel: String,
    /// How many barriers its blocks have passed.
    pub barriers: u64,
    /// How many blocks have reached the next barrier, or their end.
    pub arrived: u32,
    /// How many blocks it has; none unless it is running.
    pub blocks: u32,
}

impl Default for Options {
    fn default() -> Self {
        static THREADS: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self {
            sanitize: true,
            assume_auto_sync: false,
            hostile: None,
            threads: *THREADS,
            level: Level::new(),
            fuel: 1 << 32,
            modelling: None,
            progress: Arc::default(),
        }
    }
}

/// One argument of a launch.
pub enum Argument<'a> {
    /// A number.
    Scalar(Scalar),
    /// A tensor that is only read: its name, element type and bytes.
    Input(&'a str, Dtype, &'a [u8]),
    /// A tensor that may be written, with what the kernel promises about it.
    Writable(&'a str, Dtype, Role, &'a mut [u8]),
}

/// How a launch ended.
pub struct Outcome {
    /// What the blocks printed, in block order between barriers.
    pub printed: String,
    /// What stopped it, if anything did.
    pub fault: Option<Diagnostic>,
    /// Its modelled course, if that was asked for and nothing stopped it.
    pub profile: Option<Profile>,
}

/// What all the cores of a launch can see.
pub struct Shared<'a> {
    pub program: &'a dyn Executable,
    pub options: &'a Options,
    pub rates: Option<Rates>,
    pub blocks: u32,
    /// One for each argument; a scalar's is empty.
    pub tensors: &'a [GlobalTensor<'a>],
    /// One for each argument: a scalar's bits, or a tensor's size in bytes.
    pub words: &'a [u64],
    /// The lowest block that has faulted. Higher ones may give up.
    pub first_fault: AtomicU32,
    /// Held while an atomic copy reads and writes.
    pub atomics: Mutex<()>,
    history: RwLock<History>,
}

impl Shared<'_> {
    pub fn history(&self) -> RwLockReadGuard<'_, History> {
        self.history.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Below this many bytes of arguments, starting a thread takes longer than it saves.
const PARALLEL_BYTES: usize = 64 * 1024;

/// Runs `blocks` blocks of `program`.
pub fn launch(program: &dyn Executable, blocks: u32, arguments: &mut [Argument<'_>], options: &Options) -> Outcome {
    let (tensors, words): (Vec<_>, Vec<_>) = arguments.iter_mut().map(unpack).unzip();
    let history = RwLock::new(History::new(&tensors));
    let shared = Shared {
        program,
        options,
        rates: options.modelling.map(|modelling| Rates::new(modelling, blocks, options.assume_auto_sync)),
        blocks,
        tensors: &tensors,
        words: &words,
        first_fault: u32::MAX.into(),
        atomics: Mutex::new(()),
        history,
    };
    let mut order: Vec<u32> = (0..blocks).collect();
    options.hostile.inspect(|&seed| fastrand::Rng::with_seed(seed).shuffle(&mut order));
    let is_large = tensors.iter().map(|tensor| tensor.len).sum::<usize>() >= PARALLEL_BYTES;
    let threads = if is_large { options.threads.clamp(1, order.len().max(1)) } else { 1 };
    let timeline = options.modelling.map(|modelling| Mutex::new(Timeline::new(program, modelling.chip, blocks)));
    let (pauses, printed, fault) = Default::default();
    let rounds = Rounds { shared: &shared, timeline, pauses, printed, fault };
    *locked(&options.progress) = Progress { kernel: program.name().to_owned(), blocks, ..Progress::default() };
    if program.syncs_cores() {
        let (meeting, goes_on) = (OnceLock::new(), AtomicBool::new(true));
        on_threads(threads, |thread, threads| {
            let meeting = meeting.get_or_init(|| Barrier::new(threads));
            rounds.run_in_step(order.iter().copied().skip(thread).step_by(threads), meeting, &goes_on)
        });
    } else {
        let next = AtomicUsize::new(0);
        on_threads(threads, |_, _| {
            rounds.run_to_end(std::iter::from_fn(|| order.get(next.fetch_add(1, Ordering::Relaxed)).copied()))
        });
        rounds.conclude();
    }
    *locked(&options.progress) = Progress::default();
    let fault = locked(&rounds.fault).take().map(|fault| fault.resolve(program, blocks));
    let timeline = rounds.timeline.filter(|_| fault.is_none()).and_then(|timeline| timeline.into_inner().ok());
    Outcome {
        printed: std::mem::take(&mut locked(&rounds.printed)),
        fault,
        profile: timeline.map(Timeline::into_profile),
    }
}

fn unpack<'a>(argument: &'a mut Argument<'_>) -> (GlobalTensor<'a>, u64) {
    let (name, dtype, role, data, len) = match argument {
        Argument::Scalar(scalar) => {
            let empty = GlobalTensor {
                name: "",
                dtype: scalar.dtype(),
                role: Role::Scalar,
                data: std::ptr::dangling_mut(),
                len: 0,
            };
            return (empty, scalar.bits());
        }
        Argument::Input(name, dtype, bytes) => (*name, *dtype, Role::Input, bytes.as_ptr().cast_mut(), bytes.len()),
        Argument::Writable(name, dtype, role, bytes) => (*name, *dtype, *role, bytes.as_mut_ptr(), bytes.len()),
    };
    (GlobalTensor { name, dtype, role, data, len }, len as u64)
}

/// `work` is given its thread's number and how many there are, which is fewer if the host will not start them all.
fn on_threads(most: usize, work: impl Fn(usize, usize) + Sync) {
    let (work, started) = (&work, &OnceLock::new());
    std::thread::scope(|scope| {
        let start = |thread| std::thread::Builder::new().spawn_scoped(scope, move || work(thread, *started.wait()));
        let threads = 1 + (1..most).map_while(|thread| start(thread).ok()).count();
        work(0, *started.get_or_init(|| threads));
    });
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A round takes every block to its next barrier, or to its end.
struct Rounds<'a> {
    shared: &'a Shared<'a>,
    timeline: Option<Mutex<Timeline<'a>>>,
    pauses: Mutex<Vec<(u32, Pause)>>,
    printed: Mutex<String>,
    fault: Mutex<Option<Box<Fault>>>,
}

/// Enough for the 32 KiB that a kernel may use itself, and for any instruction: unoptimised, `Sort32` takes 270 KiB.
const STACK_BYTES: usize = 512 * 1024;

/// A coroutine stack, kept for later launches.
struct PooledStack(DefaultStack);

// SAFETY: a stack that no coroutine is using is only a memory mapping, which belongs to no thread.
unsafe impl Send for PooledStack {}

static STACKS: Mutex<Vec<PooledStack>> = Mutex::new(Vec::new());

/// Fails as any allocation does. A panic would leave the other threads waiting for this one.
fn take_stack() -> DefaultStack {
    let pooled = locked(&STACKS).pop().map(|pooled| pooled.0);
    let stack = pooled.or_else(|| DefaultStack::new(STACK_BYTES).ok());
    stack.unwrap_or_else(|| std::alloc::handle_alloc_error(std::alloc::Layout::new::<[u8; STACK_BYTES]>()))
}

impl Rounds<'_> {
    fn record(&self, block: u32, mut pause: Pause) {
        if let Some((timeline, stretch)) = self.timeline.as_ref().zip(pause.stretch.take()) {
            locked(timeline).add(block, pause.barrier, *stretch);
        }
        if pause.fault.is_some() {
            self.shared.first_fault.fetch_min(block, Ordering::Relaxed);
        }
        locked(&self.pauses).push((block, pause));
        locked(&self.shared.options.progress).arrived += 1;
    }

    fn run_to_end(&self, blocks: impl Iterator<Item = u32>) {
        for block in blocks.filter(|&block| block < self.shared.first_fault.load(Ordering::Relaxed)) {
            self.record(block, Core::run(self.shared, block, None));
        }
    }

    fn run_in_step(&self, blocks: impl Iterator<Item = u32>, meeting: &Barrier, goes_on: &AtomicBool) {
        let address = std::ptr::from_ref(self.shared).expose_provenance();
        let start = |block: u32| {
            let stack = take_stack();
            let coroutine = Coroutine::with_stack(stack, move |yielder, _: bool| {
                // SAFETY: the launch outlives this function, which runs every coroutine to its end before it returns.
                let shared = unsafe { &*std::ptr::with_exposed_provenance::<Shared<'_>>(address) };
                Core::run(shared, block, Some(yielder))
            });
            (block, coroutine)
        };
        let mut cores: Vec<_> = blocks.map(start).collect();
        while goes_on.load(Ordering::Relaxed) {
            for (block, coroutine) in &mut cores {
                let (CoroutineResult::Yield(pause) | CoroutineResult::Return(pause)) = coroutine.resume(true);
                self.record(*block, pause);
            }
            if meeting.wait().is_leader() {
                goes_on.store(self.conclude(), Ordering::Relaxed);
                let mut progress = locked(&self.shared.options.progress);
                (progress.barriers, progress.arrived) = (progress.barriers + 1, 0);
            }
            meeting.wait();
        }
        for (_, mut coroutine) in cores {
            while !coroutine.done() {
                coroutine.resume(false);
            }
            locked(&STACKS).push(PooledStack(coroutine.into_stack()));
        }
    }

    /// Ends a round. Says whether there is another.
    fn conclude(&self) -> bool {
        self.timeline.as_ref().inspect(|timeline| locked(timeline).end_round());
        let mut pauses = std::mem::take(&mut *locked(&self.pauses));
        pauses.sort_by_key(|&(block, _)| block);
        pauses
            .truncate(pauses.iter().position(|(_, pause)| pause.fault.is_some()).map_or(usize::MAX, |first| first + 1));
        locked(&self.printed).extend(pauses.iter().map(|(_, pause)| &*pause.printed));
        self.judge(pauses).unwrap_or_else(|fault| {
            *locked(&self.fault) = Some(fault);
            false
        })
    }

    fn judge(&self, mut pauses: Vec<(u32, Pause)>) -> Result<bool> {
        if let Some(fault) = pauses.last_mut().and_then(|(_, pause)| pause.fault.take()) {
            return Err(fault);
        }
        let waiting = pauses.iter().find_map(|(block, pause)| Some((*block, pause.barrier?)));
        if let (Some((waiter, site)), Some((ended, pause))) =
            (waiting, pauses.iter().find(|(_, pause)| pause.barrier.is_none()))
        {
            let deadlock =
                fault(format!("deadlock: core {ended} has ended, but core {waiter} waits for it at this barrier"))
                    .at(site);
            let deadlock =
                deadlock.help("every core must call `sync_all` the same number of times, even one that has no work");
            return Err(pause
                .last_site
                .into_iter()
                .fold(deadlock, |fault, last| fault.related(format!("the last thing that core {ended} did"), last)));
        }
        if self.shared.options.sanitize {
            let mut history = self.shared.history.write().unwrap_or_else(PoisonError::into_inner);
            history
                .add_round(pauses.into_iter().flat_map(|(_, pause)| pause.accesses).collect(), self.shared.tensors)?;
            if waiting.is_none() {
                history.check_outputs(self.shared.tensors)?;
            }
        }
        Ok(waiting.is_some())
    }
}
