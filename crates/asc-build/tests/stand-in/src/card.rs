//! The state of the cards, and launches on the simulator.

use std::collections::BTreeMap;

use asc_ir::{Chip, Dtype, Role, Scalar};
use asc_sim::{Argument, Executable, HostLibrary, HostParam, HostSource, Modelling, Options};

use crate::streams::{Event, Stream};

pub const CHIP: &str = "Ascend910B3";
/// Fewer than the chip has, as on a card that is split.
pub const CORES: u32 = 6;
/// What each launch adds to the card's clock, on top of its modelled time.
pub const LAUNCH_MICROSECONDS: f64 = 100.0;

/// An `aclError`, with its message.
pub type Failure = (i32, String);

pub fn bad_parameter(message: &str) -> Failure {
    (107000, message.to_owned())
}

pub fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(format!("STAND_IN_{name}")).ok()?.parse().ok()
}

/// How a kernel was declared. It mirrors `launch.h`.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[expect(dead_code, reason = "launch libraries make them")]
pub enum Task {
    Vector,
    Mixed,
    /// With `__schedmode__(1)`, it starts only when all its cores are free.
    MixedBatch,
}

pub struct Launch {
    pub name: String,
    pub text: String,
    pub blocks: u32,
    pub words: Vec<u64>,
    pub task: Task,
}

impl Launch {
    /// Whether it may wait at a barrier for blocks that have no core yet.
    pub fn may_hold_some_cores(&self) -> bool {
        self.task == Task::Mixed
    }
}

#[derive(Clone, Copy)]
pub struct StreamWatcher {
    pub callback: extern "C" fn(stream: usize, state: u32, context: usize),
    pub context: usize,
}

#[derive(Default)]
pub struct Cards {
    pub is_initialised: bool,
    pub calls: usize,
    /// The device of each context.
    pub contexts: BTreeMap<usize, i32>,
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    /// When each mark that an event was recorded as was reached, in microseconds.
    pub reached: BTreeMap<usize, f64>,
    /// How often each device has been set and not reset.
    pub uses: BTreeMap<i32, usize>,
    pub stream_watchers: BTreeMap<String, StreamWatcher>,
    pub memory: BTreeMap<usize, Vec<u8>>,
    kernels: BTreeMap<String, HostLibrary>,
    handles: usize,
    pub clock: f64,
}

impl Cards {
    /// Handles are far apart, never reused, and no address of the host.
    pub fn new_handle(&mut self) -> usize {
        self.handles += 1;
        0x4000_0000_0000_0000 + (self.handles << 36)
    }

    /// The memory from `address` to the end of its allocation.
    pub fn at(&mut self, address: usize) -> Result<&mut [u8], Failure> {
        let allocation = self.memory.range_mut(..=address).next_back();
        let rest = allocation.and_then(|(start, bytes)| bytes.get_mut(address - start..));
        rest.ok_or_else(|| bad_parameter("the address is in no allocation"))
    }

    pub fn simulate(&mut self, Launch { name, text, blocks, words, task }: Launch) -> Result<(), String> {
        let kernel = match self.kernels.remove(&text) {
            Some(known) => known,
            None => {
                // SAFETY: it is the emitter's text, which reaches tensors only through the simulator.
                unsafe { HostLibrary::load(&HostSource::Emitted(&text), &name) }.map_err(|error| error.to_string())?
            }
        };
        if kernel.syncs_cores() && (blocks > CORES || task == Task::Vector) {
            return Err("the barrier hangs".into());
        }
        // Tensors may share an allocation, so the kernel works on copies, and what it changes is written back.
        let mut copies = Vec::new();
        for (param, &word) in kernel.params().iter().zip(&words) {
            let is_tensor = matches!(param, HostParam::Pointer(_)) && word != 0;
            copies.push(if is_tensor { self.at(word as usize).map_err(|(_, why)| why)?.to_vec() } else { Vec::new() });
        }
        let before = copies.clone();
        let arguments =
            kernel.params().iter().zip(&words).zip(&mut copies).map(|((param, &word), copy)| match *param {
                HostParam::Scalar(dtype) => Argument::Scalar(Scalar::from_bits(dtype, word)),
                HostParam::Pointer(_) => Argument::Writable("memory", Dtype::U8, Role::InOut, copy),
            });
        let modelling = Chip::named(CHIP).map(|chip| Modelling { chip: Chip { cores: CORES, ..chip }, spans: 0 });
        let options = Options { sanitize: false, hostile: setting("HOSTILE"), modelling, ..Options::default() };
        let outcome = asc_sim::launch(&kernel, blocks, &mut arguments.collect::<Vec<_>>(), &options);
        for ((before, after), &word) in before.iter().zip(&copies).zip(&words).filter(|((a, b), _)| a != b) {
            let bytes = self.at(word as usize).expect("it was just read").iter_mut().zip(before.iter().zip(after));
            bytes.filter(|(_, (old, new))| old != new).for_each(|(byte, (_, new))| *byte = *new);
        }
        self.clock += outcome.profile.map_or(0.0, |profile| profile.time.high);
        self.kernels.insert(text, kernel);
        outcome.stop.map_or(Ok(()), |stop| Err(stop.to_string()))
    }
}
