"""Every page, list and job in a large installation, beside one of a tenth of its size."""

import argparse
import json
import os
import sys

from benchmarks.speed.figures import check, milliseconds, show
from benchmarks.speed.scaling.places import FOLDER, PLACES, Place, postgres

TARGET = 0.1
GROUPS = {"page": "Pages", "poll": "Live polls", "rest": "REST lists", "tool": "MCP tools", "job": "Jobs"}
Timings = dict[str, dict[str, float]]


def main(only: str = "", mode: str = "") -> None:
    faults: set[str] = set()
    with postgres() as server:
        for place in PLACES:
            # A verdict has no ratio to meet, and a tenth has too few waiting outputs for its samples.
            small = _measure(place.tenth, server, f"^(?!verdict).*(?:{only})", mode, faults)
            large = _measure(place, server, only, mode, faults)
            print(f"{place.vendor}, {place.tasks:,} tasks; load average {os.getloadavg()[0]:.1f}")
            _report(large, small)
    print(f"Each case's figures are in {FOLDER}/*/timings.json.")
    if faults:
        sys.exit("\n".join(sorted(faults)))


def _measure(place: Place, server: str, only: str, mode: str, faults: set[str]) -> Timings:
    if not (place.folder / "schema.pickle").exists():
        print(f"Seeding {place.folder}, which is kept for later runs.", flush=True)
        place.empty(server)
    place.run("seeding", server, str(place.tasks))
    place.run("measuring", server, only, mode)
    found = json.loads((place.folder / "timings.json").read_text())
    faults.update(found["faults"])
    return dict(found["timings"])


def _report(large: Timings, small: Timings) -> None:
    def is_met(name: str) -> bool:
        return large[name]["p95"] < TARGET and large[name]["median"] < 2 * small[name]["median"]

    def describe(name: str) -> str:
        ours, theirs = large[name], small[name]
        clock, cpu = (
            f"{milliseconds(ours[shown])} ({ours[compared] / theirs[compared]:.1f} times)"
            for shown, compared in (("p95", "median"), ("cpu", "cpu"))
        )
        return f"p95 {clock}, CPU {cpu}, {ours['queries']} queries"

    for group, title in GROUPS.items():
        names = [name for name in large if name.startswith(group) and name in small]
        missed = [name for name in names if not is_met(name)]
        if names:
            figure = f"{len(names) - len(missed)} of {len(names)}"
            check(title, figure, "all under 100 ms, and under twice their time at a tenth", not missed)
        for name in missed:
            show(f"  {name.partition(' ')[2]} ", describe(name))
    for name in (name for name in large if name.startswith("verdict")):
        title = f"Verdict ({name.split()[1]}), until the next item is shown"
        p95 = large[name]["p95"]
        check(title, f"p95 {milliseconds(p95)}", "p95 under 100 ms", p95 < TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.scale", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regular expression that selects cases by name")
    parser.add_argument("--explain", action="store_true", help="print the plans of the slower queries")
    given = parser.parse_args()
    main(given.only, "explain" if given.explain else "")
