"""What all the sections of the benchmark use."""

import functools
import json
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
ASC_BUILD = str(ROOT / "target/release/asc-build")
ROUNDS = 3


def output_of(*command: str, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command_seconds(*command: str, cwd: Path = ROOT) -> float:
    return seconds(lambda: output_of(*command, cwd=cwd))


def figure(value: float) -> str:
    """With two or three digits that count."""
    return f"{value:.0f}" if value >= 9.95 else f"{value:#.2g}"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def best_simd() -> str:
    return str(json.loads(output_of(ASC_BUILD, "doctor", "--json"))["simd"])


@functools.cache
def bench_executable(name: str) -> str:
    messages = output_of("cargo", "bench", "--workspace", "--bench", name, "--no-run", "--message-format=json")
    artifacts = [json.loads(line) for line in messages.splitlines()]
    return str(next(each["executable"] for each in artifacts if each.get("target", {}).get("kind") == ["bench"]))
