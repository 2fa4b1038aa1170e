//! Indented, wrapped lines of C++, and users' text made safe to put in them.

use std::fmt::Write;

const WIDTH: usize = 120;
const INDENT: usize = 4;

#[derive(Default)]
pub struct Text {
    text: String,
    depth: usize,
    /// The `#line` directive that precedes each line, if any does.
    directive: String,
}

impl Text {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Has a compiler take every further line for this one of another file.
    pub fn attribute_to(&mut self, file: &str, line: u32) {
        self.directive = format!("#line {line} \"{}\"\n", string_literal(file));
    }

    /// Writes a statement, broken at its outermost commas or operators if it is too long.
    pub fn line(&mut self, mut line: &str) {
        let mut indent = self.depth * INDENT;
        loop {
            let end = if indent + line.len() > WIDTH { break_point(line, WIDTH.saturating_sub(indent)) } else { None };
            self.text.push_str(&self.directive);
            self.text.extend(std::iter::repeat_n(' ', indent));
            self.text.push_str(&line[..end.unwrap_or(line.len())]);
            self.text.push('\n');
            let Some(end) = end else { return };
            (line, indent) = (&line[end + 1..], (self.depth + 1) * INDENT);
        }
    }

    /// Writes lines as they are, as those of the preprocessor must be.
    pub fn unindented(&mut self, lines: &str) {
        self.text.extend([lines, "\n"]);
    }

    /// Writes `heading {`.
    pub fn open(&mut self, heading: &str) {
        self.line(format!("{heading} {{").trim_start());
        self.depth += 1;
    }

    pub fn close(&mut self, ending: &str) {
        self.leave();
        self.line(ending);
    }

    /// Writes `} heading {`.
    pub fn reopen(&mut self, heading: &str) {
        self.leave();
        self.open(&format!("}} {heading}"));
    }

    fn leave(&mut self) {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.depth -= 1;
    }

    /// Separates paragraphs.
    pub fn blank(&mut self) {
        if !self.text.ends_with("\n\n") && !self.text.ends_with("{\n") {
            self.text.push('\n');
        }
    }
}

/// The space at which to break `line`: the last of the least nested that leaves a fair part before `room`.
fn break_point(line: &str, room: usize) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    let mut candidates = Vec::new();
    for (position, byte) in line.bytes().enumerate() {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth -= 1,
            b' ' => {
                let rank = [";", ",", " ?", " :", "||", "&&", " +", " -", " |"]
                    .iter()
                    .position(|ending| line[..position].ends_with(ending));
                candidates.extend(rank.map(|rank| (position, (depth, rank))));
            }
            _ => {}
        }
    }
    let fitting = candidates.iter().filter(|&&(position, _)| position <= room);
    let best = fitting.min_by_key(|&&(position, depth)| (position < room / 3, depth, std::cmp::Reverse(position)));
    best.or(candidates.first()).map(|&(position, _)| position)
}

/// A line comment. Nothing in `text` can end it early, join the next line to it, or hide part of it from a reader.
pub fn comment(text: &str) -> String {
    let is_invisible = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let text = format!("// {}", text.replace(is_invisible, " "));
    let text = text.trim_end();
    if text.ends_with('\\') || text.ends_with("??/") { format!("{text} //") } else { text.to_owned() }
}

/// The contents of a string literal that `printf` prints as `text`.
pub fn format_literal(text: &str) -> String {
    string_literal(&text.replace('%', "%%"))
}

/// The contents of a string literal that holds `text`.
pub fn string_literal(text: &str) -> String {
    let mut literal = String::new();
    for byte in text.bytes() {
        match byte {
            b'\n' => literal.push_str("\\n"),
            b'"' | b'\\' | b'?' => literal.extend(['\\', byte.into()]),
            b' '..=b'~' => literal.push(byte.into()),
            0 => literal.push(' '),
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal
}
