//! What a self-test found, as Markdown and as JSON.

use std::fmt;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    #[serde(serialize_with = "as_map")]
    pub machine: Vec<(&'static str, String)>,
    pub sections: Vec<Section>,
}

fn as_map<S: serde::Serializer>(pairs: &[(&str, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().cloned())
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    #[serde(skip)]
    pub explanation: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub subject: String,
    pub simulator: String,
    pub card: String,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Agrees,
    /// In something that no result depends on.
    Differs,
    Failed,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["Agrees", "Differs", "Failed"][self as usize]
    }
}

impl Row {
    /// `judge` gives the two cells and the verdict. An error on either side is a failure, and the test goes on.
    pub fn of<A, B, E: fmt::Display>(
        subject: impl Into<String>,
        (simulator, card): (Result<A, E>, Result<B, E>),
        judge: impl FnOnce(A, B) -> (String, String, Verdict),
    ) -> Self {
        let describe = |error: Option<E>| error.map(|error| error.to_string()).unwrap_or_default();
        let (simulator, card, verdict) = match (simulator, card) {
            (Ok(simulator), Ok(card)) => judge(simulator, card),
            (simulator, card) => (describe(simulator.err()), describe(card.err()), Verdict::Failed),
        };
        Self { subject: subject.into(), simulator, card, verdict }
    }
}

/// A compiler's messages have lines and bars of their own.
fn cell(text: &str) -> String {
    text.trim().replace('|', "\\|").replace('<', "&lt;").replace('\n', "<br>")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Self-test of asc-build {}\n", env!("CARGO_PKG_VERSION"))?;
        self.machine.iter().try_for_each(|(what, found)| writeln!(f, "- {what}: {}", cell(found)))?;
        for Section { title, explanation, rows } in &self.sections {
            writeln!(f, "\n## {title}\n\n{explanation}\n\n| What | Simulator | Card | Verdict |\n|---|---|---|---|")?;
            for Row { subject, simulator, card, verdict } in rows {
                writeln!(f, "| {subject} | {} | {} | {} |", cell(simulator), cell(card), verdict.word())?;
            }
        }
        Ok(())
    }
}
