"""The tests run on an installed wheel. `.ci/python` builds one and runs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]

KERNELS = """
/// Adds `by` to the first `most` elements.
#[kernel(blocks = 1)]
pub fn bump(#[shape(n)] x: InOut<i32>, by: i8, #[shape(4)] #[partial] old: Output<i32>, n: usize, most: usize) {
    require!(most <= n && most <= 4);
    let tile = Tile::load(x[..most], 8);
    old.store(tile);
    x.store(tile + i32::from(by));
}

#[kernel(blocks = 1)]
pub fn scale(#[shape(8)] x: Input<f32>, #[shape(8)] y: Output<f32>, factor: f32, writes: bool) {
    if writes {
        y.store(Tile::load(x, 8) * factor);
    }
}
"""


@pytest.fixture(scope="session")
def artifacts():
    """What `cargo test` builds, by name."""
    command = ["cargo", "test", "--workspace", "--no-run", "--message-format=json"]
    lines = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    messages = [json.loads(line) for line in lines]
    return {Path(file).name: Path(file) for message in messages for file in message.get("filenames", [])}


@pytest.fixture(scope="session")
def built(artifacts, tmp_path_factory):
    """The folder of an author's built kernels: `top_scores`, which every new crate has, and those above."""
    crate = tmp_path_factory.mktemp("author") / "from-python"
    environment = os.environ | {"CARGO_TARGET_DIR": str(artifacts["asc-build"].parents[1] / "tmp/kernel-crates")}
    subprocess.run([artifacts["asc-build"], "new", crate], check=True)
    with open(crate / "src/lib.rs", "a") as source:
        source.write(KERNELS)
    build = [artifacts["asc-build"], "build", "--emit", "kernel", "--out-dir", "out"]
    subprocess.run(build, cwd=crate, env=environment, check=True)
    return crate / "out"
