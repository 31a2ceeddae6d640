"""Collects the measurements of one run, and prints them as Markdown tables."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import quantiles

from benchmarks.shapes import TYPICAL

MAIN = TYPICAL.name
OTHER_WAYS = {
    "asyncio, to asyncpg": ("redis-async", "postgres-async"),
    "restricted user": ("redis-acl", "postgres"),
    "cluster": ("redis-cluster", "postgres"),
    "to SQLite": ("redis", "sqlite"),
}


def p50_p99(samples):
    cuts = quantiles(samples, n=100, method="inclusive")
    return cuts[49], cuts[98]


def duration(seconds):
    return f"{seconds * 1e6:,.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:,.0f} ms"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2f}×"


def verdict(target, is_met):
    return f"{target}: {'met' if is_met else 'missed'}"


@dataclass
class Pair:
    required: float | None = None
    samples: dict = field(default_factory=lambda: defaultdict(list))  # side to seconds


class Report:
    def __init__(self):
        self.pairs = defaultdict(Pair)  # by data set and work
        self.tables = defaultdict(list)

    def row(self, table, **cells):
        self.tables[table].append({name.replace("_", " "): cell for name, cell in cells.items()})

    def ratio(self, data, work, ours, theirs):
        samples = self.pairs.get((data, work), Pair()).samples
        if samples.get(ours) and samples.get(theirs):
            return p50_p99(samples[theirs])[0] / p50_p99(samples[ours])[0]
        return None

    def _ratio_text(self, *pair):
        return times(ratio) if (ratio := self.ratio(*pair)) else ""

    def _main_row(self, work):
        pair, ratio = self.pairs[MAIN, work], self.ratio(MAIN, work, "redis", "postgres")
        ours, theirs = (
            " / ".join(map(duration, p50_p99(pair.samples[side]))) for side in ("redis", "postgres")
        )
        return {
            "work": work,
            "Redis p50 / p99": ours,
            "PostgreSQL p50 / p99": theirs,
            "ratio": times(ratio),
            "required": verdict(f"{pair.required:g}", ratio >= pair.required)
            if pair.required
            else "",
        }

    def _single_calls(self):
        works = [work for data, work in self.pairs if data == MAIN]
        other_data = dict.fromkeys(data for data, _ in self.pairs if data != MAIN)
        return {
            "Single calls": [self._main_row(work) for work in works],
            "The same calls made in other ways": [
                {"work": work}
                | {name: self._ratio_text(MAIN, work, *sides) for name, sides in OTHER_WAYS.items()}
                for work in works
                if len(self.pairs[MAIN, work].samples) > 2
            ],
            "The same calls on other data": [
                {"work": work}
                | {data: self._ratio_text(data, work, "redis", "postgres") for data in other_data}
                for work in dict.fromkeys(work for data, work in list(self.pairs) if data != MAIN)
            ],
        }

    def lines(self):
        for title, rows in (self._single_calls() | self.tables).items():
            if not rows:
                continue
            columns = list(dict.fromkeys(name for row in rows for name in row))
            yield f"\n### {title}\n"
            for cells in (
                columns,
                ["---"] * len(columns),
                *([row.get(c, "") for c in columns] for row in rows),
            ):
                yield f"| {' | '.join(map(str, cells))} |"
