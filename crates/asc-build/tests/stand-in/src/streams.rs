//! Streams and events. Work is done only when it is waited for, and in the least helpful order that is allowed.

use crate::card::{CORES, Cards, Failure, LAUNCH_MICROSECONDS, Launch};

pub enum Work {
    Launch(Launch),
    /// Reaches the mark with this number.
    Record(usize),
    /// Holds the stream up until that mark is reached.
    Wait(usize),
}

#[derive(Default)]
pub struct Stream {
    pub context: usize,
    pub queue: std::collections::VecDeque<Work>,
    /// Whether its launches go into a graph.
    pub is_capturing: bool,
    /// The first failure since it was last waited for.
    pub failure: Option<Failure>,
}

pub struct Event {
    pub device: i32,
    /// The mark that it was last recorded as.
    pub mark: Option<usize>,
}

impl Cards {
    /// The null stream is the context's default one, which has the context's handle.
    pub fn stream(&mut self, stream: usize, context: usize) -> Result<&mut Stream, Failure> {
        let found = self.streams.get_mut(if stream == 0 { &context } else { &stream });
        let found = found.filter(|stream| stream.context == context);
        found.ok_or_else(|| (107003, "the stream is not in the current context".into()))
    }

    /// As by default on a card, a stream goes on after a failure, and reports it once.
    pub fn synchronize(&mut self, stream: usize, context: usize) -> Result<(), Failure> {
        while !self.stream(stream, context)?.queue.is_empty() {
            self.step(if stream == 0 { context } else { stream });
        }
        self.stream(stream, context)?.failure.take().map_or(Ok(()), Err)
    }

    /// Does the first work of a stream, or some of what that waits for.
    fn step(&mut self, stream: usize) {
        if let Some(&Work::Wait(mark)) = self.streams[&stream].queue.front()
            && let Some(other) = self.stream_that_will_reach(mark)
        {
            return self.step(other);
        }
        match self.streams.get_mut(&stream).and_then(|stream| stream.queue.pop_front()).expect("it has work") {
            Work::Record(mark) => _ = self.reached.insert(mark, self.clock),
            Work::Wait(_) => {}
            Work::Launch(launch) => {
                let result = match self.meets_another_barrier(stream, &launch) {
                    true => {
                        Err((507034, "vector core timeout: two barrier kernels wait for each other's cores".into()))
                    }
                    false => self.simulate(launch).map_err(|why| (507035, format!("vector core exception: {why}"))),
                };
                self.clock += LAUNCH_MICROSECONDS;
                self.streams.entry(stream).and_modify(|stream| stream.failure = stream.failure.take().or(result.err()));
            }
        }
    }

    fn stream_that_will_reach(&self, mark: usize) -> Option<usize> {
        let records_it = |work: &Work| matches!(*work, Work::Record(recorded) if recorded == mark);
        self.streams.iter().find(|(_, stream)| stream.queue.iter().any(records_it)).map(|(&handle, _)| handle)
    }

    /// Whether a launch could share the cores with one on another stream, so that neither passes its barrier.
    fn meets_another_barrier(&self, stream: usize, ours: &Launch) -> bool {
        let device = |stream: &Stream| self.contexts[&stream.context];
        let is_free = |work: &&Work| !matches!(work, Work::Wait(mark) if !self.reached.contains_key(mark));
        let others = self
            .streams
            .iter()
            .filter(|&(&handle, other)| handle != stream && device(other) == device(&self.streams[&stream]));
        others.flat_map(|(_, other)| other.queue.iter().take_while(is_free)).any(|work| match work {
            Work::Launch(theirs) => {
                ours.may_hold_some_cores() && theirs.may_hold_some_cores() && ours.blocks + theirs.blocks > CORES
            }
            _ => false,
        })
    }
}
