"""The sections that time the compiler, the sanitizer and the command line."""

import functools
import json
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from measure import ASC_BUILD, ROUNDS, bench_executable, command_seconds, figure, output_of, table

PYASC_SCRIPT = str(Path(__file__).parent / "peers/pyasc_compile.py")


@functools.cache
def new_crate(scratch: Path) -> Path:
    output_of(ASC_BUILD, "new", str(scratch / "kernels"))
    return scratch / "kernels"


def rust_bench(name: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(output_of(bench_executable(name)))
    return result


def sanitizer(_scratch: Path) -> None:
    rows = [[name, *(f"{ratio:.2f}" for ratio in ratios)] for name, ratios in rust_bench("sanitizer").items()]
    table(["kernel and tile", "with the sanitizer over without", "with `--profile` over a plain run"], rows)


def compiler(scratch: Path) -> None:
    pyasc_python = os.environ["PYASC_PYTHON"]
    ours, theirs = rust_bench("compile"), json.loads(output_of(pyasc_python, PYASC_SCRIPT))["kernels"]
    pairs = {"merge_four_queues": "merge4", "vector_add_pipelined": "vector_add", "argsort_rows": "argsort"}
    rows = [(name, ours[name] * 1e-3, theirs[peer]["median_ms"] * 1e-3) for name, peer in pairs.items()]

    crate = new_crate(scratch)
    source = crate / "src/lib.rs"
    text = source.read_text()

    def build(max_cols: int) -> float:
        edited = text.replace("2048", str(max_cols))
        if edited != source.read_text():
            source.write_text(edited)
        return command_seconds(ASC_BUILD, "build", cwd=crate)

    def whole_pyasc() -> float:
        return command_seconds(pyasc_python, PYASC_SCRIPT, "--emit", "argsort")

    build(2048)
    timings = [(build(1024 + 32 * turn), build(1024 + 32 * turn), whole_pyasc()) for turn in range(ROUNDS)]
    source.write_text(text)
    edit, unchanged, peer = (statistics.median(column) for column in zip(*timings, strict=True))
    rows += [("`asc-build build` after an edit", edit, peer), ("`asc-build build`, unchanged", unchanged, peer)]
    table(
        ["to C++", "ms", "pyasc, ms", "speed-up"],
        [[name, f"{a * 1e3:.2f}", f"{b * 1e3:.1f}", f"{b / a:.1f}"] for name, a, b in rows],
    )
    growth = [[f"{copies}", f"{ours[f'argsort_x{copies}'] / ours['argsort_x1']:.1f}"] for copies in (10, 100)]
    table(["copies of `argsort_rows` in one kernel", "compile time over that of one"], growth)


def verbs(scratch: Path) -> None:
    """Whole processes, after a first that builds the crate."""
    crate = new_crate(scratch)
    for name, shape in (("small", (4, 100)), ("large", (1500, 700))):
        np.save(crate / f"{name}.npy", np.random.default_rng(0).random(shape, np.float32))
    commands = [
        "new other{turn}",
        "check",
        "build",
        "snapshot --check",
        "run top_scores scores=small.npy k=5",
        "run top_scores scores=large.npy k=5",
        "run top_scores scores=large.npy k=5 --profile",
        "run top_scores scores=large.npy k=5 --via cpp",
        "op argsort small.npy",
        "doctor",
        "completions bash",
    ]

    def row(command: str) -> list[str]:
        timings = [
            (
                command_seconds(ASC_BUILD, *command.format(turn=turn).split(), cwd=crate),
                command_seconds(sys.executable, "-c", "import numpy"),
            )
            for turn in range(ROUNDS + 1)
        ]
        ours, python = np.median(timings[1:], axis=0)
        return [f"`{command.format(turn='')}`", figure(ours * 1e3), figure(ours / python)]

    table(["`asc-build`", "ms", "over starting Python and importing NumPy"], map(row, commands))
