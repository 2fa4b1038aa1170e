//! `run` and `op`.

use asc_runtime::Tensor;

use crate::{Folder, ends_with};

fn with_scores(folder: Folder) -> Folder {
    folder.save("x.npy", &Tensor::new(&[2, 3], &[1.0f32, 4.0, 2.0, -1.0, -3.0, 0.5]));
    folder
}

#[test]
fn run_takes_dimensions_from_the_files() {
    let folder = with_scores(Folder::with_crate("runs"));
    let said = folder.ok("run top_scores scores=x.npy k=2");
    assert_eq!(said.mentions("top_scores.cpp").stdout, "best: float32 [2, 2]\n[[ 4.   2. ]\n [ 0.5 -1. ]]\n");
    let report = folder.ok("run top_scores scores=x.npy k=1 --via cpp --hostile 3 --cores 5 --json -o out").json();
    assert!(report["jit_seconds"].is_f64() && report["run_seconds"].is_f64() && report["launches"] == 1, "{report}");
    assert_eq!(folder.load("out/best.npy"), Tensor::new(&[2, 1], &[4.0f32, 0.5]));
    folder.ok("run top_scores").mentions("seeded data");
}

#[test]
fn each_wrong_argument_of_run_gets_one_message() {
    let folder = with_scores(Folder::with_crate("arguments"));
    folder.save("whole.npy", &Tensor::new(&[1, 1], &[1i64]));
    folder.save("flat.npy", &Tensor::vector(&[1.0f32]));
    folder.fails(2, "run top scores=x.npy", "no kernel `top`; it has `top_scores`");
    for (status, arguments, words) in [
        (2, "scores=x.npy", "needs `k=NUMBER`"),
        (2, "k=1", "needs `scores=FILE.npy`"),
        (2, "score=x.npy k=1", "has no parameter `score`"),
        (2, "scores=x.npy best=x.npy k=1", "allocates `best`"),
        (2, "scores=x.npy k=-1", "`k` must be a whole number"),
        (1, "scores=absent.npy k=1", "absent.npy"),
        (1, "scores=whole.npy k=1", "holds int64, but `scores` must be float32"),
        (1, "scores=flat.npy k=1", "must have 2 dimensions"),
        (1, "scores=x.npy k=1 rows=3", "has shape [2, 3]"),
        (1, "scores=x.npy k=4", "k <= cols"),
        (1, "scores=x.npy k=1 --fuel 10", "a loop may never end"),
    ] {
        folder.fails(status, &format!("run top_scores {arguments} -o out"), words);
    }
}

#[test]
fn a_fault_shows_its_line_from_any_folder() {
    let folder = with_scores(Folder::with_crate("faults"));
    folder.edit("src/lib.rs", "best.row(row)", "best.row(0)");
    let manifest = folder.path.join("Cargo.toml");
    let said = ends_with(1, Folder::empty().command("run top_scores -o out --manifest-path").arg(manifest));
    said.mentions("race: core 1").mentions("best.row(0).store");
}

#[test]
fn op_writes_every_result_or_none() {
    let folder = with_scores(Folder::empty());
    folder.write("out/indices.npy/in the way", "");
    ends_with(1, &mut folder.command("op sort x.npy -o out")).mentions("cannot write out/indices.npy");
    assert_eq!(folder.list("out"), ["indices.npy"]);
    folder.ok("op sort x.npy --axis -2 --descending --stable -o new/deep");
    assert_eq!(folder.list("new/deep"), ["indices.npy", "values.npy"]);
}

#[test]
fn each_operator_writes_the_files_of_the_contract() {
    let folder = with_scores(Folder::empty());
    folder.save("keys.npy", &Tensor::vector(&[5, 5, 2, 5]));
    folder.ok("op argsort x.npy --axis -1 -o argsort");
    assert_eq!(folder.load("argsort/indices.npy"), Tensor::new(&[2, 3], &[0i64, 2, 1, 1, 0, 2]));
    folder.ok("op topk x.npy -k 1 --smallest -o topk");
    folder.fails(1, "op topk x.npy -k 2 --row-ks x.npy", "must be int64 [2]");
    assert_eq!(folder.load("topk/values.npy"), Tensor::new(&[2, 1], &[1.0f32, -3.0]));
    assert_eq!(folder.ok("op unique keys.npy --json -o unique").json()["count"], 2);
    assert_eq!(folder.list("unique"), ["counts.npy", "inverse.npy", "values.npy"]);
    assert_eq!(folder.ok("op unique-by-key keys.npy keys.npy keys.npy --json -o by-key").json()["count"], 3);
    assert_eq!(folder.list("by-key"), ["keys.npy", "values0.npy", "values1.npy"]);
    folder.fails(1, "op argsort x.npy --axis 2 -o out", "axis");
    folder.fails(1, "op topk x.npy -k 4 -o out", "4");
}
