//! `selftest`, against the stand-ins for CANN.
#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::{Folder, ends_with};

fn rows(report: &Value) -> impl Iterator<Item = &Value> {
    report["sections"].as_array().unwrap().iter().flat_map(|section| section["rows"].as_array().unwrap())
}

fn row<'a>(report: &'a Value, subject: &str) -> &'a Value {
    rows(report).find(|row| row["subject"].as_str().unwrap().starts_with(subject)).unwrap()
}

#[test]
fn a_card_that_only_uses_its_freedom_passes() {
    let folder = Folder::empty();
    let mut command = folder.on_card("selftest --device npu --dtype float32 --json");
    let report = ends_with(0, command.env("STAND_IN_HOSTILE", "1")).json();
    folder.calls().assert_finalised();
    assert_eq!(report["machine"]["card"], "Ascend910B3 with 6 vector cores");
    assert_eq!(row(&report, "topk, float32")["verdict"], "agrees");
    let padding = row(&report, "copy padding");
    assert!(padding["verdict"] == "differs" && padding["card"].as_str().unwrap().starts_with("1 2 3 "), "{padding}");
    assert_eq!(row(&report, "a whole merge gives ties")["card"], "0 1 2 3 4 5 6 7");
    assert_eq!(row(&report, "scalar casts")["card"], "0 0 2 fffffff9 7fffff80 80000000 7fffffff 0");
    assert!(row(&report, "`SyncAll` works")["card"].as_str().unwrap().starts_with("2 3 4 5 6 1 0"));
    // The stand-in's clock follows the model, but for its slow launches.
    assert_eq!(row(&report, "`Sort32` of 4096")["verdict"], "agrees");
    assert_eq!(row(&report, "a launch on one core")["verdict"], "differs");
    let text = folder.read("selftest.md");
    assert!(text.contains("| `GatherMask`'s count needs no flag | 5 | 5 | Agrees |"), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("| ")).count(), 3 + rows(&report).count());
}

#[test]
fn a_failure_is_reported_and_the_rest_goes_on() {
    let folder = Folder::empty();
    let mut command = folder.on_card("selftest --device npu --dtype float32 --report card.md");
    ends_with(1, command.env("STAND_IN_FAIL_CALL", "aclrtMalloc")).mentions("1 of the checks failed");
    let text = folder.read("card.md");
    assert!(text.contains("injected failure | Failed |") && text.contains("## Unknowns"), "{text}");
    ends_with(2, &mut folder.on_card("selftest --device sim")).mentions("possible values: npu");
    folder.fails(2, "selftest --dtype int8", "the operators take float16");
}

#[test]
#[ignore = "builds every instance of every operator"]
fn every_operator_agrees_for_every_dtype() {
    let report = ends_with(0, &mut Folder::empty().on_card("selftest --device npu --json")).json();
    assert_eq!(row(&report, "unique, uint8")["verdict"], "agrees");
    assert_eq!(row(&report, "route, int64")["verdict"], "agrees");
}
