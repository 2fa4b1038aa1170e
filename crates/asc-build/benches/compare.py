"""Times the compiler, the command line and every operator beside their peers, in one run.

    .ci/bench [SECTION...]

Every ratio is to a peer that ran just before or after, since machines are noisy.
"""

import argparse
import importlib.metadata
import os
import tempfile
from pathlib import Path

from measure import best_simd, output_of
from operators import dtypes, operators, scaling, shapes, sort
from tools import compiler, sanitizer, verbs

SECTIONS = {each.__name__: each for each in (compiler, verbs, sort, dtypes, shapes, operators, scaling, sanitizer)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    output_of("cargo", "build", "--release", "--workspace")
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "paddlepaddle")]
    print(*versions, best_simd(), f"{os.cpu_count()} CPUs\n", sep=", ")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            print(f"## {name}\n")
            SECTIONS[name](Path(scratch))


if __name__ == "__main__":
    main()
