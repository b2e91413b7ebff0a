"""Checking the output directory of a long command before its work starts."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.files import StrPath, resolve_path

if TYPE_CHECKING:
    from ..hdl.emit.output_directory import OutputFiles


def _list_outputs(args: Namespace) -> "list[tuple[StrPath, OutputFiles]]":
    """Return the directory and the files of each output. It imports only the layer that writes."""
    match args.command:
        case "synth" if args.output:
            from ..synth.asic.report import describe_synth_output

            return [(args.output, describe_synth_output(route=args.route))]
        case "board" if not args.virtual:
            from ..synth.board.boards import find_board
            from ..synth.board.flow import describe_board_output

            board = find_board(args.board)
            return [(args.output or Path("build", board.name), describe_board_output(board))]
        case "sweep":
            from ..explore.outcome import SWEEP_OUTPUT

            return [(args.output, SWEEP_OUTPUT)]
        case "report":
            from ..explore.pages import describe_report_output

            return [(args.output, describe_report_output("report"))]
        case "reproduce":
            from ..papers import PARTS
            from ..papers.report import describe_part_output

            parts = [part for part in PARTS if part in (args.only or PARTS)]
            return [(args.output, describe_part_output(part)) for part in parts]
    return []


def _list_paths(args: Namespace, *options: str) -> list[str]:
    """Return the values of those `options` that the command has and was given."""
    values = [getattr(args, option, None) or [] for option in options]
    return [path for value in values for path in ([value] if isinstance(value, str) else value)]


def check_destinations(args: Namespace) -> None:
    """Raise an `InputError` if the command in `args` could not save its output directory."""
    for directory, output in _list_outputs(args):
        from ..hdl.emit.output_directory import check_output_directory

        inputs = _list_paths(args, "model", "data", "test", "grid", "preset")
        check_output_directory(directory, output, force=args.force, inputs=inputs)
        if args.command == "reproduce":  # which reads only two subdirectories of its data
            continue
        for data in filter(Path.is_dir, map(resolve_path, _list_paths(args, "data", "test"))):
            if resolve_path(directory).is_relative_to(data):
                raise InputError(
                    f"{directory} would become part of the data; give -o another directory"
                )
