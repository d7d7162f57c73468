"""A live comparison's interval over time, as lines of text."""

from harness.evals.report import Comparison, points
from harness.evals.watching import LiveComparison

HALF = 12  # characters for 100 points


def narrowing(comparison: Comparison) -> list[str]:
    lines = []
    for look in comparison.history if isinstance(comparison, LiveComparison) else ():
        low, high = (round(each * HALF) for each in look.interval)
        bar = "".join("|" if not at else "=" if low <= at <= high else " " for at in range(-HALF, HALF + 1))
        ends = " to ".join(map(points, look.interval))
        lines.append(f"  {look.at[5:16].replace('T', ' ')} UTC {look.runs:>7,} runs [{bar}] {ends}")
    return lines
