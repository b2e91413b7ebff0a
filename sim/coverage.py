"""Line, toggle and functional coverage of a bench run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

_RECORD_PATTERN = re.compile(r"C '(.*)' (\d+)")
_KIND_BY_RECORD_TYPE = {"line": "lines", "branch": "lines", "toggle": "toggles"}


@dataclass(frozen=True)
class CoverageCounts:
    """The coverage of one kind of point, such as lines or toggles.

    Attributes:
        reached: Number of points that were hit at least once.
        total: Number of points.
        missed: Names of the points that were never hit.
    """

    reached: int
    total: int
    missed: list[str]

    @classmethod
    def from_hit_counts(cls, hit_counts: Mapping[str, int]) -> "CoverageCounts":
        """Return the coverage given by `hit_counts`, which maps each point to its count."""
        missed = [name for name, count in hit_counts.items() if not count]
        return cls(len(hit_counts) - len(missed), len(hit_counts), missed)

    @classmethod
    def from_parts(cls, parts: Iterable["CoverageCounts"]) -> "CoverageCounts":
        """Return the combined coverage of `parts`, which have no point in common."""
        parts = list(parts)
        missed = [name for part in parts for name in part.missed]
        reached = sum(part.reached for part in parts)
        return cls(reached, sum(part.total for part in parts), missed)

    def __str__(self) -> str:
        if not self.total:
            return "none"
        return f"{self.reached * 1000 // self.total / 10}% ({self.reached:,} of {self.total:,})"


@dataclass(frozen=True)
class Coverage:
    """The coverage of one bench run. All instances of a module are merged."""

    lines: CoverageCounts
    """Coverage of the blocks and branches of procedural code."""
    toggles: CoverageCounts
    """Toggle coverage. Each bit of each signal has two points: a rise and a fall."""
    functional: CoverageCounts
    """Coverage of the functional points, which are named events that the bench counts."""
    points: dict[str, int]
    """The hit count of each functional point."""
    modules: dict[str, dict[str, tuple[int, int]]]
    """For each module, its `lines` and `toggles` as (reached, total) pairs."""

    @classmethod
    def from_file(cls, path: Path, points: Mapping[str, int]) -> "Coverage":
        """Read Verilator's coverage file at `path`, and add the bench's functional `points`."""
        counts: dict[str, dict[str, dict[str, int]]] = defaultdict(
            lambda: {kind: defaultdict(int) for kind in _KIND_BY_RECORD_TYPE.values()}
        )
        for keys, count in _RECORD_PATTERN.findall(path.read_text(errors="replace")):
            record = dict(pair.split("\x02", 1) for pair in keys.split("\x01")[1:])
            kind, _, module = record["page"].removeprefix("v_").partition("/")
            module = module.partition("__")[0]  # the suffix encodes the parameters
            location = f"{Path(record['f']).name}:{record['l']}"
            name = f"{location} {record['o']}" if kind == "toggle" else f"{location}:{record['n']}"
            counts[module][_KIND_BY_RECORD_TYPE[kind]][name] += int(count)
        by_module = {
            module: {
                kind: CoverageCounts.from_hit_counts(hit_counts)
                for kind, hit_counts in kinds.items()
            }
            for module, kinds in sorted(counts.items())
        }
        return cls(
            lines=CoverageCounts.from_parts(by_kind["lines"] for by_kind in by_module.values()),
            toggles=CoverageCounts.from_parts(by_kind["toggles"] for by_kind in by_module.values()),
            functional=CoverageCounts.from_hit_counts(points),
            points=dict(points),
            modules={
                module: {kind: (part.reached, part.total) for kind, part in by_kind.items()}
                for module, by_kind in by_module.items()
            },
        )
