"""The sections that time the operators on the simulator, from Rust, Python and the command line."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from measure import ASC_BUILD, ROUNDS, bench_executable, best_simd, command_seconds, figure, output_of, seconds, table
from peers.operators import PEERS, Array, to_paddle

CALLS = 5
OPTIONS = {"argsort": "--axis", "sort": "--axis", "topk": "-k", "top_k_top_p": "-k", "route": "--experts"}


@dataclass(frozen=True)
class Case:
    operator: str
    dtype: str
    shape: tuple[int, ...]
    #: The axis, k, or the number of experts.
    option: int = -1
    kind: str = "random"

    def name(self) -> str:
        option = [f"{OPTIONS[self.operator].lstrip('-')} {self.option}"] if self.option >= 0 else []
        kind = [self.kind] if self.kind != "random" else []
        return ", ".join([f"{self.operator} {self.dtype} {list(self.shape)}", *option, *kind])

    def data(self) -> Array:
        rng, dtype = np.random.default_rng(0), np.dtype(ml_dtypes.bfloat16 if self.dtype == "bfloat16" else self.dtype)
        values: Array
        if self.kind == "few" or self.operator == "route":
            values = rng.integers(0, max(self.option, 8), self.shape).astype(dtype)
        elif "float" in self.dtype:
            values = rng.standard_normal(self.shape).astype(dtype)
        else:
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, self.shape, dtype=dtype, endpoint=True)
        if self.kind in ("sorted", "reversed"):
            values = np.sort(values)
        return np.ascontiguousarray(values[..., ::-1]) if self.kind == "reversed" else values

    def command(self, path: Path) -> list[str]:
        options = [OPTIONS[self.operator], str(self.option)] if self.operator in OPTIONS else []
        options += {"top_k_top_p": ["-p", "0.9"], "unique_by_key": [str(path)]}.get(self.operator, [])
        return [ASC_BUILD, "op", self.operator.replace("_", "-"), str(path), *options]

    def calls(self, program: list[str], path: Path, threads: int, *simd: str) -> tuple[float, float]:
        """The first call of a process, which compiles, and the best of the later ones."""
        arguments = map(str, (self.operator, path, self.option, threads, CALLS + 1, *simd))
        first, *later = map(float, output_of(*program, *arguments).split())
        return first, min(later)


def peer_seconds(peer: Callable[[Any, int], object] | None, x: object, option: int) -> float:
    return min(seconds(lambda: peer(x, option)) for _ in range(2)) if peer else np.nan


def row(scratch: Path, case: Case) -> list[str]:
    x, path, peers = case.data(), scratch / "x.npy", PEERS[case.operator]
    np.save(path, x)
    rust, python = [bench_executable("calls")], [sys.executable, str(Path(__file__).with_name("calls.py"))]
    timings = [
        (
            *case.calls(rust, path, 1),
            case.calls(rust, path, 2)[1],
            *case.calls(python, path, 1),
            command_seconds(*case.command(path), "--threads", "1", "-o", str(scratch)),
            peer_seconds(peers.exact, x, case.option),
            peer_seconds(peers.unstable, x, case.option),
            peer_seconds(peers.in_paddle, to_paddle(x), case.option),
        )
        for _ in range(ROUNDS)
    ]
    if not np.array_equal(np.load(scratch / f"{peers.result}.npy"), peers.exact(x, case.option)):
        sys.exit(f"{case.name()} is wrong")
    first, ours, two_threads, python_first, from_python, whole, *theirs = np.min(timings, axis=0) * 1e3
    ratios = ["" if np.isnan(peer) else figure(peer / ours) for peer in theirs]
    pairs = [f"{figure(later)} ({figure(once)})" for once, later in ((first, ours), (python_first, from_python))]
    return [case.name(), *pairs, figure(whole), *ratios, figure(ours / two_threads)]


def compare(scratch: Path, cases: Iterable[Case]) -> None:
    heading = ["", "Rust, ms", "Python, ms", "`op`, ms", "× NumPy", "× unstable", "× Paddle", "two threads"]
    table(heading, [row(scratch, case) for case in cases])


def row_on_avx2(path: Path, case: Case) -> list[str]:
    np.save(path, case.data())
    script = str(Path(__file__).with_name("peers") / "numpy_argsort.py")
    numpy = ["env", "NPY_DISABLE_CPU_FEATURES=X86_V4 AVX512_ICL AVX512_SPR", sys.executable, script, str(path)]
    timings = [
        (case.calls([bench_executable("calls")], path, 1, "Avx2")[1], *map(float, output_of(*numpy).split()))
        for _ in range(ROUNDS)
    ]
    ours, *theirs = np.min(timings, axis=0) * 1e3
    return [case.name(), figure(ours), *(figure(peer / ours) for peer in theirs)]


def sort(scratch: Path) -> None:
    cases = [Case("argsort", "float32", shape) for shape in [(4096, 256), (64, 32768), (1, 1048576)]]
    compare(scratch, cases)
    if best_simd() == "Avx512":
        heading = ["all held to AVX2", "Rust, ms", "× NumPy", "× unstable"]
        table(heading, [row_on_avx2(scratch / "x.npy", case) for case in cases])


def dtypes(scratch: Path) -> None:
    names = ("float16", "bfloat16", "float32", "float64", "uint8", "int16", "int32", "int64")
    compare(scratch, (Case("argsort", name, shape) for name in names for shape in [(1500, 700), (3, 333333)]))


def shapes(scratch: Path) -> None:
    rows = [(1, 8), (100, 1000), (1, 100000), (200000, 5), (30000, 33), (250, 4097)]
    cases = [
        *(Case("argsort", "float32", shape) for shape in rows),
        *(Case("argsort", "float32", shape, 0) for shape in [(1000, 1000), (300000, 3), (3, 300000)]),
        *(Case("argsort", name, shape) for name in ("int64", "float64") for shape in [(1, 100000), (60000, 17)]),
        *(Case("argsort", "float32", (1, 1000003), kind=kind) for kind in ("sorted", "reversed", "few")),
    ]
    compare(scratch, cases)


def operators(scratch: Path) -> None:
    cases = [
        *(Case("sort", "float32", shape) for shape in [(3, 50), (900, 1100)]),
        *(Case("topk", "float32", shape, 20) for shape in [(3, 50), (7, 150001)]),
        *(Case("top_k_top_p", "float32", shape, 40) for shape in [(1, 500), (9, 100277)]),
        *(Case("route", "int32", shape, 160) for shape in [(3, 6), (50000, 6)]),
        *(Case("unique", "int32", (size,)) for size in (100, 700001)),
        *(Case("unique_by_key", "int32", (size,), kind="few") for size in (100, 3000001)),
    ]
    compare(scratch, cases)


def scaling(scratch: Path) -> None:
    """Time against n log n, and peak memory against input, output and workspace."""
    rows, path = [], scratch / "x.npy"
    for shape in ((4096, 256), (40960, 256), (64, 32768), (64, 327680), (1, 1048576), (1, 10485760)):
        case, size = Case("argsort", "float32", shape), shape[0] * shape[1]
        np.save(path, case.data())
        _, best = case.calls([bench_executable("calls")], path, 1)
        command = ["/usr/bin/time", "-f", "%M", *case.command(path), "--json"]
        peak = subprocess.run(command, check=True, capture_output=True, text=True)
        needed = 12 * size + json.loads(peak.stdout)["workspace_bytes"]
        per_comparison = best / size / np.log2(shape[1]) * 1e9
        rows.append([str(list(shape)), f"{per_comparison:.2f}", f"{int(peak.stderr.split()[-1]) * 1024 / needed:.2f}"])
    table(["float32 argsort", "ns over n log2 n", "peak memory over input + output + workspace"], rows)
