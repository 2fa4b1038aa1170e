"""Times the simulator beside NumPy, and the compiler beside pyasc, in one run.

    .ci/bench [SECTION...]

Every figure is a ratio to a peer that ran just before or after it, since machines are noisy.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[3]
ASC_BUILD = str(ROOT / "target/release/asc-build")
PYASC_SCRIPT = str(Path(__file__).parent / "peers/pyasc_compile.py")
ROUNDS = 3
CALLS = 3


def output_of(*command: str, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def data(dtype: str, shape: tuple[int, ...], kind: str = "random") -> NDArray[Any]:
    rng = np.random.default_rng(0)
    values: NDArray[Any]
    if kind == "few":
        values = rng.integers(0, 8, shape).astype(dtype)
    elif dtype.startswith("float"):
        values = rng.standard_normal(shape).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype=np.dtype(dtype), endpoint=True)
    if kind in ("sorted", "reversed"):
        values = np.sort(values)
    return np.ascontiguousarray(values[..., ::-1]) if kind == "reversed" else values


@functools.cache
def bench_executable(name: str) -> str:
    messages = output_of("cargo", "bench", "--workspace", "--bench", name, "--no-run", "--message-format=json")
    artifacts = [json.loads(line) for line in messages.splitlines()]
    return str(next(each["executable"] for each in artifacts if each.get("target", {}).get("kind") == ["bench"]))


def call_seconds(path: str, axis: int, threads: int = 1, sanitize: bool = True) -> float:
    """The best of a few calls from Rust in one process, of which the first compiles."""
    arguments = (path, str(axis), str(threads), json.dumps(sanitize), str(CALLS + 1))
    return min(map(float, output_of(bench_executable("argsort"), *arguments).split()))


def argsort_row(scratch: Path, dtype: str, shape: tuple[int, ...], kind: str, axis: int) -> list[str]:
    x, path = data(dtype, shape, kind), str(scratch / "x.npy")
    np.save(path, x)
    command = (ASC_BUILD, "op", "argsort", path, "--axis", str(axis), "--threads", "1", "-o", str(scratch))
    timings = [
        (
            call_seconds(path, axis),
            call_seconds(path, axis, sanitize=False),
            call_seconds(path, axis, threads=2),
            seconds(lambda: output_of(*command)),
            min(seconds(lambda: np.argsort(x, axis, kind="stable")) for _ in range(CALLS)),
            min(seconds(lambda: np.argsort(x, axis)) for _ in range(CALLS)),
        )
        for _ in range(ROUNDS)
    ]
    if not np.array_equal(np.load(scratch / "indices.npy"), np.argsort(x, axis, kind="stable")):
        sys.exit(f"argsort of {dtype} {shape} is wrong")
    ours, unchecked, two_threads, whole, stable, default = (min(column) for column in zip(*timings, strict=True))
    name = (
        f"{dtype} {list(shape)}" + (f", {kind}" if kind != "random" else "") + (f", axis {axis}" if axis >= 0 else "")
    )
    figures = (ours / x.size * 1e9, stable / ours, stable / unchecked, stable / two_threads, default / ours)
    return [name, *(f"{figure:.1f}" for figure in figures), f"{whole * 1e3:.0f}"]


def argsort_table(scratch: Path, cases: Sequence[tuple[str, tuple[int, ...], str, int]]) -> None:
    heading = ["argsort", "ns an element", "× stable", "no sanitizer", "two threads", "× default", "`op`, ms"]
    table(heading, [argsort_row(scratch, *case) for case in cases])


def sort(scratch: Path, _python: str) -> None:
    shapes = [(4096, 256), (512, 4096), (64, 32768), (1, 1048576)]
    argsort_table(scratch, [(dtype, shape, "random", -1) for dtype in ("float32", "int64") for shape in shapes])


def sweep(scratch: Path, _python: str) -> None:
    """Inputs that nothing was tuned to."""
    cases: list[tuple[str, tuple[int, ...], str, int]] = [
        *((dtype, (30, 33333), "random", -1) for dtype in ("float16", "float64", "int16", "int32", "uint8")),
        *(("float32", shape, "random", -1) for shape in ((200000, 5), (30000, 33), (1000, 1000), (250, 4097))),
        *(("float32", (1, 1000003), kind, -1) for kind in ("sorted", "reversed", "few")),
        ("float32", (1000, 1000), "random", 0),
        ("float32", (300000, 3), "random", 0),
    ]
    argsort_table(scratch, cases)


def scaling(scratch: Path, _python: str) -> None:
    """Time against n log n, and peak memory against input, output and workspace."""
    rows, path = [], scratch / "x.npy"
    for shape in ((4096, 256), (40960, 256), (64, 32768), (64, 327680), (1, 1048576), (1, 10485760)):
        x = data("float32", shape)
        np.save(path, x)
        best = call_seconds(str(path), -1)
        peak = subprocess.run(
            ["/usr/bin/time", "-f", "%M", ASC_BUILD, "op", "argsort", str(path), "--json"],
            check=True, capture_output=True, text=True,
        )  # fmt: skip
        needed = 12 * x.size + json.loads(peak.stdout)["workspace_bytes"]
        per_comparison = best / x.size / np.log2(shape[1]) * 1e9
        rows.append([str(list(shape)), f"{per_comparison:.2f}", f"{int(peak.stderr.split()[-1]) * 1024 / needed:.2f}"])
    table(["float32 argsort", "ns over n log2 n", "peak memory over input + output + workspace"], rows)


def rust_bench(name: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(output_of(bench_executable(name)))
    return result


def sanitizer(_scratch: Path, _python: str) -> None:
    rows = [[name, *(f"{ratio:.2f}" for ratio in ratios)] for name, ratios in rust_bench("sanitizer").items()]
    table(["kernel and tile", "with the sanitizer over without", "with `--profile` over a plain run"], rows)


def compiler(scratch: Path, pyasc_python: str) -> None:
    ours, theirs = rust_bench("compile"), json.loads(output_of(pyasc_python, PYASC_SCRIPT))["kernels"]
    pairs = {"merge_four_queues": "merge4", "vector_add_pipelined": "vector_add", "argsort_rows": "argsort"}
    rows = [(name, ours[name] * 1e-3, theirs[peer]["median_ms"] * 1e-3) for name, peer in pairs.items()]

    crate = scratch / "kernels"
    output_of(ASC_BUILD, "new", str(crate))
    source = crate / "src/lib.rs"
    text = source.read_text()

    def build(max_cols: int) -> float:
        edited = text.replace("2048", str(max_cols))
        if edited != source.read_text():
            source.write_text(edited)
        return seconds(lambda: output_of(ASC_BUILD, "build", cwd=crate))

    def whole_pyasc() -> float:
        return seconds(lambda: output_of(pyasc_python, PYASC_SCRIPT, "--emit", "argsort"))

    build(2048)
    timings = [(build(1024 + 32 * turn), build(1024 + 32 * turn), whole_pyasc()) for turn in range(ROUNDS)]
    edit, unchanged, peer = (statistics.median(column) for column in zip(*timings, strict=True))
    rows += [("`asc-build build` after an edit", edit, peer), ("`asc-build build`, unchanged", unchanged, peer)]
    table(
        ["to C++", "ms", "pyasc, ms", "speed-up"],
        [[name, f"{a * 1e3:.2f}", f"{b * 1e3:.1f}", f"{b / a:.1f}"] for name, a, b in rows],
    )
    growth = [[f"{copies}", f"{ours[f'argsort_x{copies}'] / ours['argsort_x1']:.1f}"] for copies in (10, 100)]
    table(["copies of `argsort_rows` in one kernel", "compile time over that of one"], growth)


def main() -> None:
    sections = {section.__name__: section for section in (sort, sweep, scaling, sanitizer, compiler)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    parser.add_argument("--pyasc-python", default=sys.executable, help="an interpreter that has pyasc")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")
    output_of("cargo", "build", "--release", "--workspace")
    simd = json.loads(output_of(ASC_BUILD, "doctor", "--json"))["simd"]
    print(f"NumPy {np.__version__}, {simd}, {os.cpu_count()} CPUs\n")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sections or sections:
            sections[name](Path(scratch), arguments.pyasc_python)


if __name__ == "__main__":
    main()
