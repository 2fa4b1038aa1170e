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

#[kernel(blocks = 1)]
pub fn echo(#[shape(8)] y: Output<f16>, value: f16) {
    y.store(Tile::filled(value, 8));
}

/// One core never ends if `x[0]` is odd, and the others wait for it.
#[kernel]
pub fn spin(#[shape(n)] x: Input<u32>, spinner: usize, n: usize) {
    let mut number = x[0];
    while block_index() == spinner && number != 0 {
        number += 2;
    }
    sync_all();
}

/// Spends its time in the simulator's bookkeeping.
#[kernel]
pub fn meet(times: usize) {
    for _ in 0..times {
        sync_all();
    }
}

/// Each core fills a cache line.
#[kernel(blocks = 2)]
pub fn number_lines(#[shape(32)] y: Output<i32>, #[shape(2)] firsts: Output<i32>) {
    for i in 0..16 {
        y[16 * block_index() + i] = block_index() as i32;
    }
    firsts.slice(block_index(), 1).store(Tile::filled(7, 8).with_len(1));
}

/// Leaves the sanitizer much to remember.
#[kernel(blocks = 1)]
pub fn sprinkle(#[shape(n, 2)] #[partial] y: Output<u8>, n: usize) {
    let one = Tile::filled(1u16, 16).reinterpret::<u8>().with_len(1);
    for row in 0..n {
        y.row(row).store(one);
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
