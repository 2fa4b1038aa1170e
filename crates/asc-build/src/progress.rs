//! A line on the terminal that shows long work moving, and is gone when the work ends.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Shorter work shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

/// Where work stands.
pub struct Stage {
    pub verb: &'static str,
    pub detail: String,
    /// How many steps are done, of how many, if that is known.
    pub steps: Option<(u64, u64)>,
}

/// Does `work`, which must print nothing, and asks `stage` from another thread how it stands.
pub fn showing<T>(stage: impl Fn() -> Stage + Sync, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        let stage = &stage;
        let watch = move || {
            let (bar, mut pause) = (ProgressBar::no_length(), PATIENCE);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                draw(&bar, stage());
                pause = REDRAW;
            }
            bar.finish_and_clear();
        };
        // The work matters more than the line.
        _ = std::thread::Builder::new().spawn_scoped(scope, watch);
        work()
    })
}

fn draw(bar: &ProgressBar, Stage { verb, detail, steps }: Stage) {
    let gauge = if steps.is_some() { "[{bar:20}] {pos}/{len} " } else { "" };
    let template = format!("{verb:>12} {gauge}{{elapsed}} {{wide_msg}}");
    bar.set_style(ProgressStyle::with_template(&template).expect("it is well formed").progress_chars("=> "));
    if let Some((done, all)) = steps {
        bar.update(|state| {
            state.set_len(all);
            state.set_pos(done);
        });
    }
    bar.set_message(detail);
}
