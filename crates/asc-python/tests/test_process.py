"""Signals, forks and memory limits. Each case is a program of its own, since a failure takes the process along."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HANG_GUARD_SECONDS = 300

PRELUDE = """
import os, resource, signal, sys, threading
import asc_ops, numpy as np

def kernel(name):
    return asc_ops.load_kernel(f"{sys.argv[1]}/{name}.kernel")

def sorts():
    return asc_ops.argsort(np.float32([3, 1, 2])).tolist() == [1, 2, 0]

ODD = np.ones(1 << 15, np.uint32)
asc_ops.set_num_threads(2)
"""


def run(built: Path, program: str) -> list[str]:
    """The words that it prints."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program), str(built)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_GUARD_SECONDS, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "call",
    ["spin(ODD, 0)", "spin(ODD, 1)", "asc_ops.argsort(x)"],
    ids=["runaway on the caller's thread", "runaway on another", "long operator"],
)
def test_handlers_run_during_a_call_and_ctrl_c_ends_it(built: Path, call: str) -> None:
    # Signals that wait for the end of the call are handled as one, so three show that it did not come to that.
    program = f"""
        spin, x, handled = kernel("spin"), np.random.default_rng(0).random(1 << 25), []
        def handle(*_):
            handled.append(sorts())
            if len(handled) == 3:
                os.kill(os.getpid(), signal.SIGINT)
            else:
                signal.setitimer(signal.ITIMER_REAL, 0.02)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            {call}
        except KeyboardInterrupt:
            print(*handled, sorts())
    """
    assert run(built, program) == ["True"] * 4


def test_a_child_can_sort_whatever_other_threads_were_doing(built: Path) -> None:
    program = """
        def keep_calling(work):
            while True:
                work()
        x, spin, meet = np.zeros(1 << 18, np.float32), kernel("spin"), kernel("meet")
        dtypes = iter(["int16", "int32", "int64", "uint8", "float16", "float64"])
        compiles = lambda: asc_ops.topk(x.astype(next(dtypes, "float32")), 1)
        for work in (sorts, compiles, lambda: spin(ODD, 1), lambda: meet(100_000)):
            threading.Thread(target=keep_calling, args=[work], daemon=True).start()
        sorts()
        for _ in range(60):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(0 if sorts() and meet(1) == () else 1)
            assert os.waitpid(child, 0)[1] == 0
        print("done", flush=True)
        os._exit(0)
    """
    assert run(built, program) == ["done"]


@pytest.mark.parametrize(
    ("call", "megabytes"),
    [("asc_ops.argsort(x)", 64), ("sprinkle(n=1 << 19)", 256)],
    ids=["operator", "sanitizer"],
)
def test_any_limit_on_memory_gives_a_result_or_memory_error(built: Path, call: str, megabytes: int) -> None:
    # Each child compiles afresh, and then shows that the package is of use again once there is memory.
    program = f"""
        x, sprinkle = np.random.default_rng(0).random(1 << 17, np.float32), kernel("sprinkle")
        for step in range(25):
            if (child := os.fork()) == 0:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                limits = resource.getrlimit(resource.RLIMIT_AS)
                resource.setrlimit(resource.RLIMIT_AS, (used + ({megabytes} << 20) * step**2 // 24**2, limits[1]))
                try:
                    {call}
                    outcome = "result"
                except MemoryError:
                    outcome = "MemoryError"
                resource.setrlimit(resource.RLIMIT_AS, limits)
                print(outcome if sorts() else "wrong", flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0, step
    """
    assert set(run(built, program)) == {"MemoryError", "result"}
