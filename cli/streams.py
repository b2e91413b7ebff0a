"""Standard streams that may be closed or full. Like the parser, it imports no large library."""

import contextlib
import errno
import io
import os
import sys
from typing import Any

STDOUT_NAME = "standard output"
"""The `filename` of an `OSError` from writing to `sys.stdout`."""


class _StandardOutput(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = STDOUT_NAME
            raise


def _redirect_to_null(descriptor: int) -> None:
    """Point `descriptor` at the null device, for writing only."""
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    if null_descriptor != descriptor:
        os.dup2(null_descriptor, descriptor)
        os.close(null_descriptor)
    os.set_inheritable(descriptor, True)


def prepare_streams() -> None:
    """Set up the standard streams, or raise an `OSError` if standard output is closed.

    A closed descriptor is filled, as otherwise the next file to be opened would take its number.
    Reading a standard input that was closed still fails, with `EBADF`.
    """
    for descriptor, name, mode in ((0, "stdin", "r"), (2, "stderr", "w")):
        if getattr(sys, name) is None:
            _redirect_to_null(descriptor)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="replace", closefd=False))
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed", STDOUT_NAME)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(_StandardOutput(sys.stdout.fileno(), "w", closefd=False)),
            encoding="utf-8",
            errors="surrogateescape",  # as the input is
            line_buffering=sys.stdout.line_buffering or sys.stdout.write_through,
        )


def discard_unwritable_output() -> None:
    """Flush both output streams, and drop what they refuse, which would fail again at exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                _redirect_to_null(stream.fileno())
