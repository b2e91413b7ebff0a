"""The entry point: turns every expected failure into one line and an exit code."""

import contextlib
import errno
import logging
import pkgutil
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import NoReturn

from .parser import build_parser, parse_arguments
from .streams import STDOUT_NAME, discard_unwritable_output, prepare_streams


class _CurrentStderrHandler(logging.StreamHandler):
    """Logs to the current `sys.stderr`, which a progress bar replaces while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def _raise_system_exit(signal_number: int, _: object) -> NoReturn:
    raise SystemExit(
        128 + signal_number
    )  # unwinds, so that temporary files and child processes are removed


def _report_failure(message: str, code: int) -> int:
    with contextlib.suppress(OSError):  # the exit code still reports the failure
        print("hdcgen:", " ".join(message.splitlines()), file=sys.stderr)
    return code


def _report_os_error(error: OSError) -> int:
    """Print one line for `error`, and return the exit code."""
    reason = error.strerror or error
    if isinstance(error, BrokenPipeError):  # as in `hdcgen predict ... | head`
        return 128 + signal.SIGPIPE
    if error.filename == STDOUT_NAME:
        return _report_failure(f"cannot write to {STDOUT_NAME}: {reason}; redirect it elsewhere", 2)
    if error.errno == errno.EBADF and sys.__stdin__ is None:
        return _report_failure("cannot read standard input: it is closed; give a file to read", 2)
    prefix = f"{error.filename}: " if error.filename else ""
    return _report_failure(f"{prefix}{reason}; check the path, its permissions and free space", 2)


def _run_command(args: Namespace) -> int:
    try:
        from ..golden import HdcgenError
        from ..tools.memory import convert_memory_error
    except (MemoryError, ImportError) as error:
        reason = str(error).strip().rpartition("\n")[2] or "out of memory"
        return _report_failure(
            f"cannot load a library: {reason}; check free memory and the installation", 2
        )
    try:
        from .destinations import check_destinations

        check_destinations(args)
        code = pkgutil.resolve_name(f"{__package__}.{args.module}:run_{args.command}")(args)
        sys.stdout.flush()
    except HdcgenError as error:
        return _report_failure(str(error), error.exit_code)
    except Exception as error:
        if memory_error := convert_memory_error(args.command, error):
            return _report_failure(str(memory_error), memory_error.exit_code)
        if isinstance(error, OSError):
            return _report_os_error(error)
        raise
    return code


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    parser = build_parser()
    args = parse_arguments(parser, arguments)
    if args.version:
        from importlib.metadata import version

        print("hdcgen", version("hdcgen"))
        return 0
    if args.command is None:
        parser.print_help()
        return 2
    return _run_command(args)


def main() -> int:
    """Run the `hdcgen` program with its signal handlers and log, and return its exit code."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(signal_number, _raise_system_exit)
    try:
        prepare_streams()
        logger = logging.getLogger("hdcgen")
        logger.addHandler(_CurrentStderrHandler())
        logger.setLevel(logging.INFO)
        try:
            code = run()
        except SystemExit as error:
            if error.code:
                raise
            code = 0  # after --help, whose text may still be in the buffer
        if code == 0:
            sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return _report_failure("interrupted", 128 + signal.SIGINT)
    except OSError as error:
        return _report_os_error(error)
    finally:
        discard_unwritable_output()
