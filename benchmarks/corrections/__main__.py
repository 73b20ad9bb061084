"""Measures how often a reviewer has to repeat a correction, on open-ended work by a real model.

python -m benchmarks.corrections --data FOLDER --results with-checks
python -m benchmarks.corrections --data FOLDER --results before --program OLDER/.venv/bin/agentrq
python -m benchmarks.corrections --report before with-checks

The data folder holds banking77-train.csv (text, category) and scitldr-abstracts.jsonl (title, abstract,
summary). The results folder gets a line for each task, and each stream's installation, so a run that was
stopped goes on where it was. With --base-url, the key is read from OPENAI_API_KEY.
"""

import argparse
import signal
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from benchmarks.corrections.product import serving
from benchmarks.corrections.report import report
from benchmarks.corrections.streams import JOBS, Stream, draw_stream, run_stream

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--results", type=Path, help="without it, nothing is kept")
    parser.add_argument("--report", type=Path, nargs="+", metavar="RESULTS", help="only print the table")
    parser.add_argument("--program", type=Path, help="the agentrq command to measure, if not this one")
    parser.add_argument("--model", default=MODEL, help="a local model's name or file, or the server's model")
    parser.add_argument("--base-url", default="", help="an OpenAI-compatible server")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--tasks", type=int, default=30, help="in each stream; a rule changes halfway")
    options = parser.parse_args()
    if not (options.data or options.report):
        parser.error("Give --data to run, or --report.")
    if options.tasks < 3:
        parser.error("--tasks must be 3 or more.")
    return options


def run(options: argparse.Namespace, results: Path) -> None:
    streams = [
        draw_stream(options.data, job, seed, options.tasks)
        for job in dict.fromkeys(options.jobs)
        for seed in dict.fromkeys(options.seeds)
    ]
    # A server can batch the streams' calls. Local models would only compete for the cores.
    for together in [streams] if options.base_url else [[stream] for stream in streams]:
        run_together(together, options, results)
    report([results])


def run_together(streams: Sequence[Stream], options: argparse.Namespace, results: Path) -> None:
    command = [str(options.program.absolute())] if options.program else [sys.executable, "-m", "agentrq"]
    # The installations stop first, which ends the streams that still wait for them.
    with ThreadPoolExecutor(len(streams)) as pool, ExitStack() as installations:
        running = []
        for stream in streams:
            served = serving(results.absolute() / stream.name, command, options.model, options.base_url)
            running.append(pool.submit(run_stream, installations.enter_context(served), stream, results))
        for ended in as_completed(running):
            ended.result()


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.report:
        report(options.report)
    else:
        with tempfile.TemporaryDirectory(prefix="agentrq-benchmark-") as scratch:
            run(options, options.results or Path(scratch))


if __name__ == "__main__":
    main()
