"""Checks that an output file replaces only an earlier output of the same format."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError
from .files import StrPath, check_file_name, check_writable_directory, resolve_path

_HEADER_BYTES = 4096


@dataclass(frozen=True)
class OutputFormat:
    """A file format, recognised by a regular expression that matches the start of the file."""

    description: str
    header_pattern: bytes
    has_force_option: bool = False

    def matches_file(self, path: Path) -> bool:
        """Return whether the regular file at `path` starts as this format does."""
        with path.open("rb") as file:
            return re.match(self.header_pattern, file.read(_HEADER_BYTES), re.DOTALL) is not None


# A safetensors file is an 8-byte header length and a JSON header. A truncated model still matches.
MODEL_FORMAT = OutputFormat(
    "an hdcgen model", rb'.{8}\{\s*"__metadata__"\s*:\s*\{[^}]*"hdcgen"\s*:', has_force_option=True
)
JUNIT_FORMAT = OutputFormat("JUnit XML", rb"(<\?xml[^>]*>)?\s*<testsuites?[\s>/]")
# VCD starts with a keyword. FST starts with a 329-byte header block, or with a gzip wrapper block.
WAVEFORM_FORMAT = OutputFormat(
    "a VCD or FST waveform",
    rb"\s*\$(date|version|timescale|comment|scope)\s|\0{7}\x01\x49|\xfe.{16}\x1f\x8b",
)
COVERAGE_FORMAT = OutputFormat("a Verilator coverage file", rb"# SystemC::Coverage-")


def check_not_input(path: Path, inputs: Iterable[StrPath]) -> None:
    """Raise an `InputError` if the existing file `path` is one of `inputs`, under any name."""
    for input_path in inputs:
        if os.path.exists(input_path) and path.samefile(input_path):  # noqa: PTH110 (never raises)
            alias = "" if path == Path(input_path) else f" ({input_path})"
            raise InputError(f"{path} is an input of this command{alias}; choose another output")


def check_output_file(
    path: StrPath,
    output_format: OutputFormat,
    *,
    inputs: Iterable[StrPath] = (),
    force: bool = False,
) -> Path:
    """Return `path` if a file of `output_format` can be written there without losing data.

    The path may be unused, a pipe, a character device, an empty file or a file of the same format.

    Args:
        inputs: Files that the command reads. They are never replaced, even with `force`.
        force: Also accept a read-only file, or one of another format.
    """
    target = check_file_name(path)
    if target.is_fifo() or target.is_char_device():
        return target
    if target.is_file():
        check_not_input(target, inputs)
        if not force:
            _check_replaceable(target, output_format)
    elif target.exists():
        raise InputError(f"{target} is not a regular file; choose another output")
    check_writable_directory(resolve_path(target).parent)
    return target


def _check_replaceable(path: Path, output_format: OutputFormat) -> None:
    if path.stat().st_size and not output_format.matches_file(path):
        problem = f"exists and is not {output_format.description}"
    elif not os.access(path, os.W_OK):
        problem = "is read-only"
    else:
        return
    remedy = "pass --force to replace it" if output_format.has_force_option else "move it"
    raise InputError(f"{path} {problem}; choose another output, or {remedy}")


def check_output_files(outputs: Iterable[tuple[StrPath | None, OutputFormat]]) -> None:
    """Apply `check_output_file` to each path that is not `None`, and refuse duplicate paths."""
    formats_by_path: dict[Path, OutputFormat] = {}
    for path, output_format in outputs:
        if path is None or check_output_file(path, output_format).is_char_device():
            continue
        first_format = formats_by_path.setdefault(resolve_path(path), output_format)
        if first_format != output_format:
            raise InputError(
                f"{path} is given for both {first_format.description} and "
                f"{output_format.description}; give each output its own path"
            )
