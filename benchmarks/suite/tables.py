"""Costs as Markdown."""

from .processes import Cost
from .shapes import TENFOLD, USUAL

MOST_GROWTH = 12

# By feature and door, and then by size. None is a failure.
Costs = dict[tuple[str, str], dict[str, Cost | None]]


def table(title: str, sizes: dict[str, str], costs: Costs, clock: str) -> str:
    """`sizes` says how large each is, and `clock` is the field of a cost to show."""
    grows = USUAL in sizes and TENFOLD in sizes
    head = ["Feature", "Door", *map(str.capitalize, sizes), *["Growth"] * grows, "Peak MB"]
    rows = [head, ["---"] * 2 + ["--:"] * (len(head) - 2)]
    for (feature, door), by_size in costs.items():
        own = [by_size.get(size) for size in sizes]
        times = [
            _duration(getattr(cost, clock)) if cost else "**failed**" * (size in by_size)
            for size, cost in zip(sizes, own, strict=True)
        ]
        growth = [_growth(by_size.get(USUAL), by_size.get(TENFOLD), clock)] * grows
        peaks = " / ".join(f"{cost.peak:,.0f}" if cost else "-" for cost in own)
        rows.append([feature, door, *times, *growth, peaks])
    about = " ".join(f"{size.capitalize()}: {words}." for size, words in sizes.items())
    return "\n".join(
        [f"### {title}", "", about, "", *(f"| {' | '.join(own)} |" for own in rows), ""]
    )


def _duration(seconds: float) -> str:
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{1000 * seconds:.{1 if seconds < 0.01 else 0}f} ms"


def _growth(usual: Cost | None, tenfold: Cost | None, clock: str) -> str:
    if not usual or not tenfold or not getattr(usual, clock):
        return ""
    time, memory = getattr(tenfold, clock) / getattr(usual, clock), tenfold.peak / usual.peak
    steep = [name for name, own in [("time", time), ("memory", memory)] if own > MOST_GROWTH]
    return f"**{time:.1f}x: steep in {' and '.join(steep)}**" if steep else f"{time:.1f}x"
