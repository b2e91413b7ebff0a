"""Helpers for the benchmarks: printing Markdown tables row by row, and timing commands."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hdcgen.core.markdown import format_markdown_table

HDCGEN_EXECUTABLE = Path(sys.executable).with_name("hdcgen")


def print_table_row(*cells: object) -> None:
    """Print one row of a Markdown table immediately, since the next may take minutes to measure."""
    print(format_markdown_table([], [cells]).split("\n", 2)[2], flush=True)


def print_table_header(*cells: str) -> None:
    """Start a Markdown table whose column names are `cells`."""
    print(f"\n{format_markdown_table(cells, [])}", flush=True)


class Measurement(NamedTuple):
    """The wall time, peak memory and last output line of one run of a command."""

    seconds: float
    megabytes: float
    """The peak resident memory of the largest process, which is never below this script's."""
    last_line: str


def measure_command(command: Sequence[object], cache_directory: Path | None = None) -> Measurement:
    """Run and measure `command`, with `HDCGEN_CACHE` set to `cache_directory` if that is given.

    Raises:
        CalledProcessError: The command failed.
    """
    arguments = list(map(str, command))
    environment = os.environ | ({"HDCGEN_CACHE": str(cache_directory)} if cache_directory else {})
    with tempfile.TemporaryFile() as output_file:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, stdout=output_file, stderr=output_file, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output_file.seek(max(0, output_file.tell() - 1000))
        last_line = output_file.read().decode(errors="replace").strip().rpartition("\n")[2]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments, last_line)
    return Measurement(seconds, usage.ru_maxrss / 1024, last_line)
