//! `selftest`: holds a card against the simulator and the timing model, and writes one report.

mod operators;
mod probes;
mod report;
mod timings;

use asc_runtime::Device;
use asc_test::Staging;

pub use self::operators::KEY_DTYPES;
use self::report::{Report, Row, Section, Verdict};
use crate::cli::SelftestArgs;
use crate::destinations::Files;
use crate::failure::{Failure, Result};
use crate::output::{Console, shown};

pub fn selftest(args: &SelftestArgs, console: Console) -> Result {
    Files { inputs: Vec::new(), outputs: vec![args.report.clone()], prints: console.json }.check()?;
    let card = Device::npu(0)?;
    let simulator = || Device::simulator().chip(card.chip_model());
    let mut report = Report { machine: super::doctor::findings(card.chip_model()).into(), sections: Vec::new() };
    // The report is written after each part, and the probes come last: a card may not recover from a fault.
    let mut add = |title, explanation, rows: &mut dyn Iterator<Item = Row>| {
        let progress = |row: &Row| console.status(row.verdict.word(), &row.subject);
        report.sections.push(Section { title, explanation, rows: rows.inspect(progress).collect() });
        let mut staging = Staging::default();
        staging.add_bytes(&args.report, report.to_string().as_bytes()).and_then(|()| staging.commit())
    };
    let dtypes = if args.dtype.is_empty() { &KEY_DTYPES[..] } else { &args.dtype };
    add("Operators", operators::EXPLANATION, &mut operators::compare(&card, &simulator(), dtypes))?;
    add("Timings", timings::EXPLANATION, &mut timings::measure(&card, &simulator().sanitize(false).profile()))?;
    add("Unknowns", probes::EXPLANATION, &mut probes::probe(&card, &simulator().sanitize(false)))?;
    console.status("Wrote", shown(&args.report));
    console.report(serde_json::json!(report))?;
    let rows = report.sections.iter().flat_map(|section| &section.rows);
    match rows.filter(|row| row.verdict == Verdict::Failed).count() {
        0 => Ok(()),
        failed => Err(Failure::Fault(format!("{failed} of the checks failed; {} says how", shown(&args.report)))),
    }
}
