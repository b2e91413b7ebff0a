"""Printing results."""

import json
from collections.abc import Mapping
from typing import Any

from ..core.errors import CheckError


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)


def print_table(rows: Mapping[str, object]) -> None:
    """Print names and values in two columns, with numbers aligned on the right."""
    name_width = max(map(len, rows))
    number_width = max(
        (len(_format_value(v)) for v in rows.values() if not isinstance(v, str)), default=0
    )
    for name, value in rows.items():
        text = value if isinstance(value, str) else _format_value(value).rjust(number_width)
        print(f"{name.replace('_', ' '):<{name_width}}  {text}", flush=True)


def print_silicon(report: Mapping[str, Any]) -> None:
    """Print the metrics of `Silicon.as_json`, then a row for each block, then the files."""
    print_table({k: v for k, v in report.items() if k not in ("blocks", "files", "missing")})
    blocks = report["blocks"]
    if blocks:
        columns = list(next(iter(blocks.values())))
        print(f"\n{'block':<18}" + "".join(f"{key.replace('_', ' '):>23}" for key in columns))
        for name, metrics in blocks.items():
            print(f"{name:<18}" + "".join(f"{_format_value(metrics[key]):>23}" for key in columns))
    print("", *report["files"].values(), sep="\n")


def print_json(value: Mapping[str, object]) -> None:
    """Print one JSON object on one line."""
    print(json.dumps(value))


def print_board(report: Mapping[str, Any]) -> None:
    """Print the clock, resources and files of a `Bitstream`."""
    resources = report["resources"].items()
    print_table(
        {
            "board": report["board"],
            "clock": f"{report['clock_mhz']:g} MHz; timing is met up to {report['fmax_mhz']:.1f}",
            "baud": report["baud"],
            **{name: f"{usage['used']:,} of {usage['available']:,}" for name, usage in resources},
            "files": ", ".join(report["files"].values()),
        }
    )


def check_routing(report: Mapping[str, Any] | None) -> None:
    """Raise a `CheckError` if the printed `Silicon.as_json` has design rule violations."""
    if report and (violation_count := report.get("drc_violations")):
        raise CheckError(f"routing left {violation_count} design rule violations")
