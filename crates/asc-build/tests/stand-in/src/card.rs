//! The state of the cards: memory, and streams of work that the simulator does when it is waited for.

use std::collections::BTreeMap;

use asc_ir::{Chip, Dtype, Role, Scalar};
use asc_sim::{Argument, Executable, HostLibrary, HostParam, HostSource, Modelling, Options};

pub const CHIP: &str = "Ascend910B3";
/// Fewer than any real chip has, so that a test can tell that the device was asked.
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

pub enum Work {
    Launch { name: String, text: String, blocks: u32, words: Vec<u64> },
    Record(usize),
}

pub struct Stream {
    pub context: usize,
    pub queue: Vec<Work>,
}

#[derive(Default)]
pub struct Cards {
    pub is_initialised: bool,
    pub calls: usize,
    /// The device of each context.
    pub contexts: BTreeMap<usize, i32>,
    pub streams: BTreeMap<usize, Stream>,
    /// When each was reached, in microseconds.
    pub events: BTreeMap<usize, Option<f64>>,
    pub memory: BTreeMap<usize, Vec<u8>>,
    kernels: BTreeMap<String, HostLibrary>,
    handles: usize,
    clock: f64,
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

    pub fn stream(&mut self, stream: usize, context: usize) -> Result<&mut Stream, Failure> {
        let found = self.streams.get_mut(&stream).filter(|stream| stream.context == context);
        found.ok_or_else(|| (107003, "the stream is not in the current context".into()))
    }

    pub fn perform(&mut self, work: Work) -> Result<(), Failure> {
        match work {
            Work::Record(event) => _ = self.events.entry(event).and_modify(|time| *time = Some(self.clock)),
            Work::Launch { name, text, blocks, words } => {
                self.simulate(&name, text, blocks, &words)
                    .map_err(|why| (507035, format!("vector core exception: {why}")))?;
                self.clock += LAUNCH_MICROSECONDS;
            }
        }
        Ok(())
    }

    fn simulate(&mut self, name: &str, text: String, blocks: u32, words: &[u64]) -> Result<(), String> {
        let kernel = match self.kernels.remove(&text) {
            Some(known) => known,
            // SAFETY: it is the emitter's text, which reaches tensors only through the simulator.
            None => {
                unsafe { HostLibrary::load(&HostSource::Emitted(&text), name) }.map_err(|error| error.to_string())?
            }
        };
        if kernel.syncs_cores() && blocks > CORES {
            return Err("the barrier hangs".into());
        }
        // Tensors may share an allocation, so the kernel works on copies, and what it changes is written back.
        let mut copies = Vec::new();
        for (param, &word) in kernel.params().iter().zip(words) {
            let is_tensor = matches!(param, HostParam::Pointer(_)) && word != 0;
            copies.push(if is_tensor { self.at(word as usize).map_err(|(_, why)| why)?.to_vec() } else { Vec::new() });
        }
        let before = copies.clone();
        let arguments = kernel.params().iter().zip(words).zip(&mut copies).map(|((param, &word), copy)| match *param {
            HostParam::Scalar(dtype) => Argument::Scalar(Scalar::from_bits(dtype, word)),
            HostParam::Pointer(_) => Argument::Writable("memory", Dtype::U8, Role::InOut, copy),
        });
        let modelling = Chip::named(CHIP).map(|chip| Modelling { chip: Chip { cores: CORES, ..chip }, spans: 0 });
        let options = Options { sanitize: false, hostile: setting("HOSTILE"), modelling, ..Options::default() };
        let outcome = asc_sim::launch(&kernel, blocks, &mut arguments.collect::<Vec<_>>(), &options);
        for ((before, after), &word) in before.iter().zip(&copies).zip(words).filter(|((a, b), _)| a != b) {
            let bytes = self.at(word as usize).expect("it was just read").iter_mut().zip(before.iter().zip(after));
            bytes.filter(|(_, (old, new))| old != new).for_each(|(byte, (_, new))| *byte = *new);
        }
        self.clock += outcome.profile.map_or(0.0, |profile| profile.time.high);
        self.kernels.insert(text, kernel);
        outcome.stop.map_or(Ok(()), |stop| Err(stop.to_string()))
    }
}
