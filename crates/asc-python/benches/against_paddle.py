"""Times `asc_ops.argsort` on the simulator beside Paddle's CPU kernel, on one thread and in one run."""

import functools
import os
import timeit

import asc_ops
import numpy as np

# Paddle reads it as it is imported.
os.environ["OMP_NUM_THREADS"] = "1"
import paddle

SHAPES = [(4096, 256), (512, 4096), (1, 1 << 20), (1, 8)]
ROUNDS = 15


def main() -> None:
    asc_ops.set_num_threads(1)
    print("| float32 | ms | Paddle, ms | speed-up | with `stable=True`, ms | speed-up |\n|---|---|---|---|---|---|")
    for shape in SHAPES:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        theirs = functools.partial(paddle.argsort, paddle.to_tensor(x))
        if not np.array_equal(asc_ops.argsort(x), theirs(stable=True).numpy()):
            raise SystemExit(f"argsort of {shape} is wrong")
        calls = [functools.partial(asc_ops.argsort, x), theirs, functools.partial(theirs, stable=True)]
        rounds = [[timeit.timeit(call, number=1) * 1e3 for call in calls] for _ in range(ROUNDS)]
        ours, *peers = np.median(rounds, axis=0)
        cells = " | ".join(f"{peer:.3g} | {peer / ours:.1f}" for peer in peers)
        print(f"| {list(shape)} | {ours:.3g} | {cells} |")


if __name__ == "__main__":
    main()
