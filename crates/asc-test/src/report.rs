//! The review report: what a change did to a package's kernels, as Markdown for a pull request.

use std::collections::BTreeSet;
use std::fmt::{Display, Formatter, Result};

use crate::review::{Snapshots, compare, kernel_of};
use crate::{Change, cost};

/// GitHub shows at most 1 MiB of a job summary, so diffs stop at this many bytes each, and at this many in all.
const DIFF_BYTES: usize = 32 * 1024;
const ALL_DIFF_BYTES: usize = 256 * 1024;

/// Kernels as they are now, beside an earlier state of their snapshots.
pub struct Report<'a> {
    pub(crate) package: &'a str,
    /// What the earlier state is, as in "the accepted snapshots".
    pub(crate) base: &'a str,
    pub(crate) before: &'a Snapshots,
    pub(crate) after: &'a Snapshots,
    /// How many of the accepted snapshots are not what the kernels compile to.
    pub(crate) unaccepted: usize,
}

/// Text that Markdown and HTML leave as it is, even in a table.
fn plain(text: &str) -> String {
    let is_markup = |letter: char| letter.is_control() || r"\`*[]<>|&#~!@$:".contains(letter);
    let words = text.split_inclusive(' ').map(|word| {
        // An underscore inside a word is never emphasis.
        let is_bare = word
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .all(|part| part.trim_matches('_') == part);
        let escape = |letter: char| match is_markup(letter) || (letter == '_' && !is_bare) {
            true => format!("&#{};", u32::from(letter)),
            false => letter.into(),
        };
        word.chars().map(escape).collect::<String>()
    });
    words.collect()
}

/// The change of each number in a figure, as in `+3%` or `+3%, +1%`.
fn relative_change(before: &str, after: &str) -> String {
    let numbers = |figure| str::split(figure, " to ").filter_map(|number| number.parse::<f64>().ok());
    let changes = numbers(before).zip(numbers(after)).filter(|&(old, _)| before != after && old != 0.0);
    changes.map(|(old, new)| format!("{:+.1}%", 100.0 * (new / old - 1.0))).collect::<Vec<_>>().join(", ")
}

impl Report<'_> {
    fn state(&self, kernel: &str) -> &'static str {
        let has_it = |snapshots: &Snapshots| snapshots.keys().any(|name| kernel_of(name) == kernel);
        match (has_it(self.before), has_it(self.after)) {
            (false, _) => "added",
            (_, false) => "removed",
            _ => "changed",
        }
    }

    fn costs(&self, f: &mut Formatter<'_>, kernel: &str) -> Result {
        let [before, after] = [self.before, self.after].map(|snapshots| {
            snapshots.get(&format!("{kernel}.cost")).map_or(Vec::new(), |text| cost::figures(text).collect())
        });
        writeln!(f, "| | before | after | change |\n|---|--:|--:|--:|")?;
        let gone = before.iter().filter(|(label, _)| after.iter().all(|(other, _)| other != label));
        for &(label, _) in after.iter().chain(gone) {
            let [old, new] = [&before, &after]
                .map(|figures| figures.iter().find(|(other, _)| *other == label).map_or("–", |&(_, figure)| figure));
            writeln!(f, "| {} | {} | {} | {} |", plain(label), plain(old), plain(new), relative_change(old, new))?;
        }
        Ok(())
    }
}

/// Writes at most `room` bytes of the diff, and gives how many.
fn diff(f: &mut Formatter<'_>, change: &Change, room: usize) -> std::result::Result<usize, std::fmt::Error> {
    let whole = change.diff();
    let count = |sign: char| whole.lines().filter(|line| line.starts_with(sign)).count();
    let shown = &whole[..whole[..whole.floor_char_boundary(room)].rfind('\n').map_or(0, |end| end + 1)];
    let longest_fence = shown.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_fence.max(2) + 1);
    let open = if change.old.is_some() && change.new.is_some() { " open" } else { "" };
    writeln!(f, "\n<details{open}><summary>C++: {} lines added, {} removed</summary>\n", count('+'), count('-'))?;
    writeln!(f, "{fence}diff\n{shown}{fence}\n")?;
    if shown.len() < whole.len() {
        writeln!(
            f,
            "The diff is cut here; {} more lines are in the snapshot's own.\n",
            whole[shown.len()..].lines().count()
        )?;
    }
    writeln!(f, "</details>").map(|()| shown.len())
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let changes = compare(self.before, self.after);
        let touched: BTreeSet<_> = changes.iter().map(|change| kernel_of(&change.name)).collect();
        let untouched = BTreeSet::from_iter(self.after.keys().map(|name| kernel_of(name))).difference(&touched).count();
        let [changed, added, removed] = ["changed", "added", "removed"]
            .map(|state| touched.iter().filter(|kernel| self.state(kernel) == state).count());
        writeln!(f, "## Kernels of {}\n", plain(self.package))?;
        let tally = format!("{changed} changed, {added} added, {removed} removed, {untouched} the same");
        writeln!(f, "Against {}: {tally}.", plain(self.base))?;
        if !touched.is_empty() {
            writeln!(
                f,
                "Times are modelled, from the low to the high end of the model; none was measured on a device."
            )?;
        }
        if self.unaccepted > 0 {
            writeln!(f, "\n**{} snapshots have not been accepted.**", self.unaccepted)?;
        }
        let mut room = ALL_DIFF_BYTES;
        for kernel in touched {
            writeln!(f, "\n### {} ({})\n", plain(kernel), self.state(kernel))?;
            self.costs(f, kernel)?;
            match changes.iter().find(|change| change.name == format!("{kernel}.cpp")) {
                Some(change) => room -= diff(f, change, room.min(DIFF_BYTES))?,
                None => writeln!(f, "\nIts C++ is the same.")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(before: &[(&str, &str)], after: &[(&str, &str)]) -> String {
        let [before, after] = [before, after]
            .map(|snapshots| snapshots.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect());
        Report { package: "p", base: "<b>", before: &before, after: &after, unaccepted: 0 }.to_string()
    }

    #[test]
    fn the_authors_text_stays_text() {
        let text = report(&[("_k_.cpp", "```\n</details>")], &[("_k_.cpp", "```\nx"), ("_k_.cost", "a|b <i>: 1")]);
        assert!(text.contains("Against &#60;b&#62;: 1 changed"), "{text}");
        assert!(text.contains("### &#95;k&#95; (changed)"), "{text}");
        assert!(text.contains("| a&#124;b &#60;i&#62; | – | 1 |  |"), "{text}");
        assert!(text.contains("````diff\n@@ -1,2 +1,2 @@\n ```\n-</details>\n+x\n````"), "{text}");
    }

    #[test]
    fn each_end_of_a_time_gets_its_change() {
        let text = report(&[("k.cost", "time: 10.00 to 20.00")], &[("k.cost", "time: 15.00 to 19.00")]);
        assert!(text.contains("| time | 10.00 to 20.00 | 15.00 to 19.00 | +50.0%, -5.0% |"), "{text}");
    }

    #[test]
    fn a_long_diff_is_cut_with_a_notice() {
        let text = report(&[], &[("k.cpp", &"a line\n".repeat(100_000))]);
        assert!(text.len() < DIFF_BYTES + 1000 && text.contains("The diff is cut here"));
    }
}
