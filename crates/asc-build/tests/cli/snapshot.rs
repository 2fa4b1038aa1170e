//! `snapshot`.

use crate::{Folder, ONE, ends_with};

const ACCEPTED: [&str; 2] = ["top_scores.cpp.snap", "top_scores.ir.snap"];

#[test]
fn a_stale_snapshot_fails_with_a_diff_until_it_is_accepted() {
    let folder = Folder::with_crate("stale");
    folder.edit("src/lib.rs", "largest first", "best first");
    folder.fails(1, "snapshot --check", "top_scores.cpp.snap is stale").mentions("\n+//").mentions("best first");
    assert_eq!(folder.list("snapshots"), ACCEPTED);
    ends_with(1, &mut folder.command("snapshot"));
    assert!(folder.read("snapshots/top_scores.cpp.snap.new").contains("best first"));
    folder.ok("snapshot --accept");
    assert_eq!(folder.list("snapshots"), ACCEPTED);
    folder.ok("snapshot --check");
}

#[test]
fn missing_and_orphaned_snapshots_fail() {
    let folder = Folder::with_crate("orphans");
    folder.add_source(ONE);
    folder.fails(1, "snapshot --check", "one.cpp.snap is missing");
    assert_eq!(folder.ok("snapshot --accept --json").json()["changed"], serde_json::json!(["one.cpp", "one.ir"]));
    folder.edit("src/lib.rs", ONE, "");
    folder.fails(1, "snapshot --check", "one.cpp.snap is orphaned");
    folder.ok("snapshot --accept");
    assert_eq!(folder.list("snapshots"), ACCEPTED);
}

#[test]
fn a_crlf_checkout_passes() {
    let folder = Folder::with_crate("crlf");
    for file in ["src/lib.rs", "snapshots/top_scores.cpp.snap", "snapshots/top_scores.ir.snap"] {
        folder.edit(file, "\n", "\r\n");
    }
    folder.ok("snapshot --check").mentions("2 snapshots");
}

#[test]
fn the_bytes_depend_on_neither_the_folder_nor_the_line_numbers() {
    let (folder, other) = (Folder::with_crate("here"), Folder::with_crate("there"));
    std::fs::remove_dir_all(other.path.join("snapshots")).unwrap();
    other.edit("src/lib.rs", "const MAX_COLS", "\n\nconst MAX_COLS");
    other.ok("snapshot --accept");
    for file in ACCEPTED.map(|name| format!("snapshots/{name}")) {
        assert_eq!(folder.read(&file), other.read(&file));
    }
}
