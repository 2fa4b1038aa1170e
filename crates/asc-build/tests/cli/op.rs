//! The operators that take more than a tensor and an axis.

use asc_runtime::Tensor;

use crate::Folder;

#[test]
fn logits_are_filtered_by_one_limit_or_by_one_for_each_row() {
    let folder = Folder::empty();
    folder.save("x.npy", &Tensor::new(&[2, 3], &[0f32, 2.0, 1.0, 9.0, 0.0, 1.0]));
    folder.save("ks.npy", &Tensor::vector(&[1, 0]));
    folder.save("ps.npy", &Tensor::vector(&[0.8f32, 1.0]));
    let kept = |options: &str| {
        folder.ok(&format!("op top-k-top-p x.npy -o kept {options}"));
        String::from_iter(
            folder
                .load("kept/logits.npy")
                .as_slice::<f32>()
                .iter()
                .map(|logit| if logit.is_finite() { 'x' } else { '.' }),
        )
    };
    assert_eq!(
        ["-k 2", "--row-ks ks.npy", "-p 0.8", "--row-ps ps.npy -k 3"].map(kept),
        [".xxx.x", ".x.xxx", ".xxx..", ".xxxxx"]
    );
    folder.fails(2, "op top-k-top-p x.npy -p 90 -o out", "from 0 to 1");
    folder.fails(1, "op top-k-top-p x.npy --row-ps ks.npy -o out", "the p of each row must be float32 [2]");
}

#[test]
fn slots_are_routed_to_a_count_or_a_range_of_experts() {
    let folder = Folder::empty();
    folder.save("ids.npy", &Tensor::new(&[2, 2], &[2i64, 0, 1, 2]));
    let routed = |experts: &str| {
        folder.ok(&format!("op route ids.npy --experts {experts} -o routed"));
        ["order", "inverse", "counts"].map(|name| folder.load(&format!("routed/{name}.npy")).as_slice::<i64>().to_vec())
    };
    assert_eq!(routed("3"), [&[1, 2, 0, 3][..], &[2, 0, 1, 3], &[1, 1, 2]]);
    assert_eq!(routed("1..3"), [&[2, 0, 3, -1][..], &[1, -1, 0, 2], &[1, 2]]);
    folder.fails(2, "op route ids.npy --experts 3..1 -o out", "a range such as");
}
