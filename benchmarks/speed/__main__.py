"""Runs the speed benchmarks, and prints each figure beside its target. docs/speed.md has the methods."""

import argparse
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent
# A benchmark is a module of this package that has a `main()`.
NAMES = sorted(path.stem for path in FOLDER.glob("[a-z]*.py") if "\ndef main(" in path.read_text("utf-8"))


def run(name: str) -> bool:
    """In a process of its own, since some set Django up and none may inherit another's caches."""
    started, load = time.monotonic(), os.getloadavg()[0]
    print(f"\n== {name}", flush=True)
    program = f"from benchmarks.speed.{name} import main; main()"
    status = subprocess.run([sys.executable, "-c", program], cwd=FOLDER.parents[1]).returncode
    ending = f"FAILED with status {status} after" if status else "Took"
    seconds = time.monotonic() - started
    print(f"{ending} {seconds:.0f} s. Load average: {load:.1f} before, {os.getloadavg()[0]:.1f} after.")
    return status == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark named {unknown[0]}. Choose among {', '.join(NAMES)}.")
    print(f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores")
    if failed := [name for name in names if not run(name)]:
        sys.exit(f"\nThese did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
