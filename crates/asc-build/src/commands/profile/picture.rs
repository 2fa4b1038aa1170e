//! One core's pipes over time, above the map of its Unified Buffer.

use std::collections::BTreeMap;
use std::ops::Range;

use asc_ir::chip::{UB_BUDGET, UB_BYTES};
use asc_ir::{Chip, Pipe};
use asc_runtime::{Profile, Span};
use svg::node::element::{Line, Rectangle, Text, Title};
use svg::{Document, Node};

use super::locate;

const WIDTH: f64 = 1200.0;
const PLOT: Range<f64> = 64.0..WIDTH - 24.0;
const ROW: f64 = 26.0;
/// About how wide a letter is.
const LETTER: f64 = 6.7;
/// Beyond this many, instructions would be too thin to see.
const MOST_SPANS: usize = 2000;
const COLOURS: [&str; 10] =
    ["#8ecae6", "#ffb703", "#95d5b2", "#f4a3a8", "#c8b6ff", "#e9c46a", "#a8dadc", "#f6bd8b", "#b5c99a", "#d4a5d6"];
const GREY: &str = "#d9d9d9";

/// The longest launch, on its slowest core.
pub fn draw(profiles: &[Profile], chip: Chip) -> Document {
    let mut canvas = Canvas { picture: Document::new(), top: 0.0 };
    canvas.picture.append(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"));
    match profiles.iter().max_by(|a, b| a.time.high.total_cmp(&b.time.high)) {
        Some(profile) => {
            canvas.timeline(profile, chip);
            canvas.memory(profile);
        }
        None => canvas.heading("Nothing was launched"),
    }
    let height = canvas.top + ROW / 2.0;
    let picture = canvas.picture.set("viewBox", (0.0, 0.0, WIDTH, height)).set("width", WIDTH).set("height", height);
    picture.set("font-family", "DejaVu Sans Mono, Menlo, Consolas, monospace").set("font-size", 11)
}

struct Canvas {
    picture: Document,
    /// Where the next row starts.
    top: f64,
}

/// XML cannot hold control characters, even escaped.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{FFFD}")
}

impl Canvas {
    fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        self.picture.append(Text::new(printable(text)).set("x", x).set("y", y).set("text-anchor", anchor));
    }

    fn heading(&mut self, text: &str) {
        self.top += 1.4 * ROW;
        let heading = Text::new(printable(text)).set("font-size", 13).set("font-weight", "bold");
        self.picture.append(heading.set("x", PLOT.start).set("y", self.top - 12.0));
    }

    /// A box in a row below the top, labelled if there is room.
    fn bar(&mut self, row: usize, across: Range<f64>, colour: &str, label: &str, tip: &str) {
        let (y, width) = (self.top + row as f64 * ROW, across.end - across.start);
        let bar = Rectangle::new().set("x", across.start as f32).set("y", y).set("width", width.max(0.3) as f32);
        let bar = bar.set("height", ROW - 4.0).set("fill", colour).set("stroke", "#444");
        self.picture.append(bar.set("stroke-width", (width / 12.0).min(0.5) as f32).add(Title::new(printable(tip))));
        if width >= LETTER * label.chars().count() as f64 + 2.0 {
            self.text(across.start + width / 2.0, y + 15.0, "middle", label);
        }
    }

    /// Ends `rows` rows with a scale from 0 to `end`.
    fn axis(&mut self, rows: usize, end: f64, step: f64, unit: &str) {
        self.top += rows as f64 * ROW;
        let stroke =
            |x1, y1, x2, y2| Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", "#444");
        self.picture.append(stroke(PLOT.start, self.top, PLOT.end, self.top));
        for value in (0..=(end / step) as usize).map(|tick| tick as f64 * step) {
            let x = position(value, end);
            self.picture.append(stroke(x, self.top, x, self.top + 4.0));
            self.text(x, self.top + 16.0, "middle", &(value as f32).to_string());
        }
        self.text(PLOT.start - 16.0, self.top + 16.0, "end", unit);
        self.top += ROW;
    }

    fn timeline(&mut self, profile: &Profile, chip: Chip) {
        let times = (0..).zip(&profile.core_times);
        let core = times.max_by(|a, b| a.1.high.total_cmp(&b.1.high).then(b.0.cmp(&a.0))).map_or(0, |(core, _)| core);
        let all: Vec<&Span> = profile.spans.iter().filter(|span| span.core == core).collect();
        let spans = &all[..all.len().min(MOST_SPANS)];
        let is_cut = spans.len() < all.len() || profile.dropped_spans > 0;
        let cut = if is_cut { format!("; cut after {} instructions", spans.len()) } else { String::new() };
        let Profile { kernel, cores, time, .. } = profile;
        self.heading(&format!(
            "{kernel}: {time} µs, modelled on {}. Core {core} of {cores} at the high end, from its first instruction{cut}",
            chip.name
        ));
        let start = spans.iter().map(|span| span.time.start).fold(f64::INFINITY, f64::min);
        let end = spans.iter().map(|span| span.time.end - start).fold(0.001, f64::max);
        for pipe in Pipe::ALL {
            self.text(PLOT.start - 8.0, self.top + pipe as usize as f64 * ROW + 15.0, "end", &pipe.to_string());
        }
        let mut totals = BTreeMap::<&str, f64>::new();
        spans.iter().for_each(|span| *totals.entry(span.name).or_default() += span.time.end - span.time.start);
        let mut names: Vec<_> = totals.keys().copied().collect();
        names.sort_by(|a, b| totals[b].total_cmp(&totals[a]));
        let mut key: Vec<_> = names.into_iter().zip(COLOURS).collect();
        key.extend((totals.len() > key.len()).then_some(("others", GREY)));
        for &Span { name, place, pipe, time, .. } in spans {
            let tip = format!("{name} at {}: {:.3} µs", locate(place), time.end - time.start);
            let colour = key.iter().find(|(other, _)| other == name).map_or(GREY, |&(_, colour)| colour);
            self.bar(
                *pipe as usize,
                position(time.start - start, end)..position(time.end - start, end),
                colour,
                name,
                &tip,
            );
        }
        let decade = 10f64.powf((end / 12.0).log10().floor());
        let step = [2.0, 5.0].map(|factor| factor * decade).into_iter().find(|step| end / step <= 12.0);
        self.axis(Pipe::ALL.len(), end, step.unwrap_or(10.0 * decade), "µs");
        self.legend(&key);
    }

    fn legend(&mut self, key: &[(&str, &str)]) {
        let mut left = PLOT.start;
        for (name, colour) in key {
            let width = LETTER * name.len() as f64 + 12.0;
            if left + width > PLOT.end {
                (left, self.top) = (PLOT.start, self.top + ROW);
            }
            self.bar(0, left..left + width, colour, name, name);
            left += width + 6.0;
        }
        self.top += ROW;
    }

    /// Buffers that share addresses at different times go in rows of their own.
    fn memory(&mut self, profile: &Profile) {
        let used = profile.buffers.iter().map(|buffer| buffer.bytes.end).max().unwrap_or(0);
        self.heading(&format!("Unified Buffer: {used} of {UB_BUDGET} bytes"));
        let (mut row_ends, end) = (Vec::new(), used.next_multiple_of(1024).clamp(1024, UB_BYTES) as f64);
        let mut colours = BTreeMap::new();
        for buffer in &profile.buffers {
            let next = COLOURS[colours.len() % COLOURS.len()];
            let colour = *colours.entry(&buffer.name).or_insert(next);
            let Range { start, end: stop } = buffer.bytes;
            let row = row_ends.iter().position(|&taken| taken <= start).unwrap_or(row_ends.len());
            row_ends.resize(row_ends.len().max(row + 1), 0);
            row_ends[row] = stop;
            let tip = format!("{}: bytes {start} to {stop}", buffer.name);
            self.bar(row, position(start as f64, end)..position(stop as f64, end), colour, &buffer.name, &tip);
        }
        let kib = end / 1024.0;
        self.axis(row_ends.len(), kib, (kib as u64).div_ceil(12).next_power_of_two() as f64, "KiB");
    }
}

fn position(value: f64, end: f64) -> f64 {
    PLOT.start + (PLOT.end - PLOT.start) * value / end
}
