"""How a speed benchmark prints what it found."""

from collections.abc import Sequence


def show(measure: str, figure: str) -> None:
    print(f"  {measure:<58}{figure}", flush=True)


def check(measure: str, figure: str, target: str, is_met: bool) -> None:
    show(measure, f"{figure:<22} target: {target}: {'met' if is_met else 'MISSED'}")


def p95(values: Sequence[float]) -> float:
    return sorted(values)[int(0.95 * len(values))]


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"
