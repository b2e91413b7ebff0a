"""The command that proves hardware. It imports its layers when it runs."""

import dataclasses
from argparse import Namespace

from .options import AddCommand, add_model, get_settings, parse_positive_integer
from .output import print_json

_SUITE = "hdcgen.prove"


def declare_commands(add_command: AddCommand) -> None:
    subparser = add_command(
        "prove", "prove the Verilog's protocols with SymbiYosys", module="proofs"
    )
    add_model(subparser, presets=True)
    subparser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="a proof, an instance, or a class of block such as Fifo",
    )
    subparser.add_argument("--rtl", metavar="DIR", help="prove the Verilog in this directory")
    subparser.add_argument(
        "--time-limit",
        type=parse_positive_integer,
        default=300,
        metavar="SECONDS",
        help="the time limit of each solver run (default: %(default)s)",
    )
    subparser.add_argument(
        "--waves",
        default="build/proofs",
        metavar="DIR",
        help="the directory for counter-examples (default: %(default)s)",
    )
    subparser.add_argument("--junit", metavar="FILE", help="also write the results as JUnit XML")


def run_prove(args: Namespace) -> int:
    """Run `hdcgen prove`, and return its exit code."""
    from .. import golden
    from ..core.files import check_writable_directory
    from ..core.outputs import JUNIT_FORMAT, check_output_files

    check_output_files([(args.junit, JUNIT_FORMAT)])
    check_writable_directory(args.waves)
    model = golden.model_or_preset(args.model, **get_settings(args))
    from ..sim import formal
    from ..sim.junit import report_check_errors, write_junit

    with report_check_errors(args.junit, _SUITE):
        result = formal.prove(
            model, only=args.only, rtl=args.rtl, time_limit=args.time_limit, waves=args.waves
        )
    if args.json:
        print_json({"proved": result.proved} | dataclasses.asdict(result))
    else:
        name_width = max(len(proof.name) for proof in result.proofs)
        for proof in result.proofs:
            print(f"{proof.name:<{name_width}}  {proof.block:<14} {proof.seconds:6.1f} s ", end=" ")
            print(proof.describe())
        proved_count = sum(proof.proved for proof in result.proofs)
        print(f"Proved {proved_count} of {len(result.proofs)}")
    if args.junit:
        write_junit(args.junit, _SUITE, result.cases())
    result.raise_on_failure()
    return 0
