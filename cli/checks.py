"""The commands that check hardware. Each imports its layers when it runs."""

import argparse
import dataclasses
import logging
from argparse import Namespace
from typing import TYPE_CHECKING

from . import proofs
from .options import (
    AddCommand,
    add_columns,
    add_model,
    get_settings,
    parse_assignment,
    parse_positive_integer,
    read_labelled_data,
)
from .output import print_json, print_table

if TYPE_CHECKING:
    from ..sim import Coverage

_log = logging.getLogger(__name__)


def _parse_tie(text: str) -> tuple[str, int]:
    port, value = parse_assignment(text)
    try:
        return port, int(value, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected PORT=NUMBER, got {text!r}") from None


def _parse_fraction(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, got {text!r}")


def declare_commands(add_command: AddCommand) -> None:
    summary = "check the Verilog against the golden model with cocotb"
    subparser = add_command("verify", summary, module="checks")
    add_model(subparser, presets=True)
    subparser.add_argument("--simulator", choices=("verilator", "icarus"), default="verilator")
    subparser.add_argument(
        "--rtl", metavar="DIR", help="check the Verilog or netlist in this directory"
    )
    subparser.add_argument(
        "--prefix", metavar="NAME", help="the core to check, if DIR holds several"
    )
    subparser.add_argument(
        "--load", action="store_true", help="load the RAMs first, as silicon needs"
    )
    subparser.add_argument(
        "--tie",
        action="append",
        type=_parse_tie,
        metavar="PORT=VALUE",
        help="drive an extra input with a constant",
    )
    subparser.add_argument(
        "--seed", type=int, default=0, help="random seed for the stimulus (default: 0)"
    )
    subparser.add_argument(
        "--scenario", action="append", metavar="NAME", help="run only this, or FILE.py:FUNCTION"
    )
    subparser.add_argument("--data", default="random", help="also try samples of this data")
    subparser.add_argument(
        "--limit",
        type=parse_positive_integer,
        default=10,
        metavar="N",
        help="the number of those samples (default: 10)",
    )
    subparser.add_argument(
        "--waves",
        nargs="?",
        const="",
        metavar="FILE",
        help="save the waveform even on a pass (default: waves.vcd or .fst)",
    )
    subparser.add_argument("--junit", metavar="FILE", help="write JUnit XML")
    subparser.add_argument(
        "--coverage", action="store_true", help="report lines, toggles and functional points"
    )
    subparser.add_argument("--coverage-file", metavar="FILE", help="also save Verilator's counts")
    add_columns(subparser)

    subparser = add_command(
        "mutate", "inject faults into the Verilog, and count those caught", module="checks"
    )
    add_model(subparser, presets=True)
    subparser.add_argument(
        "--count", type=parse_positive_integer, default=100, metavar="N", help="default: 100"
    )
    subparser.add_argument(
        "--seed", type=int, default=0, help="random seed for the faults and stimulus (default: 0)"
    )
    subparser.add_argument(
        "--min-score",
        type=_parse_fraction,
        default=0.95,
        metavar="FRACTION",
        help="the score needed to pass (default: 0.95)",
    )
    proofs.declare_commands(add_command)


def _print_coverage(coverage: "Coverage") -> None:
    print(f"\n{'module':<48}{'lines':>14}{'toggles':>20}")
    for module, counts in coverage.modules.items():
        lines, toggles = (
            f"{counts[kind][0]:,}/{counts[kind][1]:,}" for kind in ("lines", "toggles")
        )
        print(f"{module:<48}{lines:>14}{toggles:>20}")
    print()
    print_table({point: count or "MISSED" for point, count in coverage.points.items()})
    print()
    print_table({kind: str(getattr(coverage, kind)) for kind in ("lines", "toggles", "functional")})


def run_verify(args: Namespace) -> int:
    """Run `hdcgen verify`, and return its exit code."""
    from .. import golden
    from ..datasets.examples import subsample_evenly

    model = golden.model_or_preset(args.model, **get_settings(args))
    has_data = args.data != "random"
    examples = subsample_evenly(read_labelled_data(args, model), args.limit) if has_data else ()
    from .. import sim
    from ..sim.verification import WAVE_SUFFIXES

    waves = "waves" + WAVE_SUFFIXES[args.simulator] if args.waves == "" else args.waves
    result = sim.verify(
        model,
        simulator=args.simulator,
        seed=args.seed,
        rtl=args.rtl,
        prefix=args.prefix,
        samples=[sample for _, sample in examples],
        scenarios=args.scenario or (),
        ties=dict(args.tie or ()),
        load=args.load,
        coverage=args.coverage_file or args.coverage,
        waves=waves,
        junit=args.junit,
    )
    if args.json:
        print_json(dataclasses.asdict(result) | {"passed": result.passed})
    elif result.scenarios:
        print_table({name: f"ok, {count} checks" for name, count in result.scenarios.items()})
        if result.coverage:
            _print_coverage(result.coverage)
    result.raise_on_failure()
    if waves is not None:
        _log.info("Saved the waveform in %s", waves)
    if not args.json:
        print(f"Passed in {result.simulator} with seed {result.seed}")
    return 0


def run_mutate(args: Namespace) -> int:
    """Run `hdcgen mutate`, and return its exit code."""
    from .. import golden

    model = golden.model_or_preset(args.model, **get_settings(args))
    from .. import sim

    result = sim.mutate(model, count=args.count, seed=args.seed)
    if args.json:
        print_json(dataclasses.asdict(result) | {"score": result.score})
    else:
        counts = {kind: len(getattr(result, kind)) for kind in ("caught", "equivalent", "missed")}
        print_table(counts | {"score": f"{result.score:.1%}"})
        print(*(f"missed {fault}\n" for fault in result.missed), sep="", end="")
    if result.score < args.min_score:
        raise golden.CheckError(f"the bench caught {result.score:.1%}, under {args.min_score:.0%}")
    return 0
