//! The Chrome trace format, which Perfetto opens: a process for each core, and a thread for each pipe.

use std::io::{Result, Write};

use asc_ir::{Chip, Pipe};
use asc_runtime::Profile;
use serde::Serializer;
use serde_json::json;

use super::{cut_notice, locate};

/// The process that shows the launches. Those of the cores follow it.
const LAUNCHES: u32 = 1;

/// Events are made as they are written, so that the trace is never in memory as JSON.
pub fn write(file: &mut dyn Write, profiles: &[Profile], chip: Chip) -> Result<()> {
    let process = |core: u32| LAUNCHES + 1 + core;
    // Perfetto takes a thread's number to be unique across processes.
    let thread = |core: u32, pipe: Pipe| 1000 + 4 * core + pipe as u32;
    let naming = |kind, pid, tid, name: String| json!({ "ph": "M", "name": kind, "pid": pid, "tid": tid, "args": { "name": name } });
    let notice = cut_notice(profiles).map(|notice| format!("; the trace is {notice}")).unwrap_or_default();
    let title = naming("process_name", LAUNCHES, LAUNCHES, format!("{}, modelled at the high end{notice}", chip.name));
    let names = (0..profiles.iter().map(|profile| profile.cores).max().unwrap_or(0)).flat_map(|core| {
        let pipes = Pipe::ALL.map(|pipe| naming("thread_name", process(core), thread(core, pipe), pipe.to_string()));
        [naming("process_name", process(core), process(core), format!("core {core}"))].into_iter().chain(pipes)
    });
    let starts = profiles.iter().scan(0.0, |now, profile| Some(std::mem::replace(now, *now + profile.time.high)));
    let events = profiles.iter().zip(starts).flat_map(|(profile, start)| {
        // Viewers count whole nanoseconds, and spans that are rounded apart would overlap.
        let slice = move |name: &str, pid: u32, tid: u32, from: f64, to: f64| {
            let [from, to] = [from, to].map(|time| ((start + time) * 1000.0).round());
            json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": from / 1000.0, "dur": (to - from) / 1000.0 })
        };
        let spans = profile.spans.iter().map(move |span| {
            let mut event =
                slice(span.name, process(span.core), thread(span.core, span.pipe), span.time.start, span.time.end);
            event["args"] = json!({ "at": locate(&span.place) });
            event
        });
        [slice(&profile.kernel, LAUNCHES, LAUNCHES, 0.0, profile.time.high)].into_iter().chain(spans)
    });
    file.write_all(br#"{"displayTimeUnit":"ns","traceEvents":"#)?;
    serde_json::Serializer::new(&mut *file).collect_seq([title].into_iter().chain(names).chain(events))?;
    file.write_all(b"}\n")
}
