"""Opening users' text files as UTF-8, with errors that name the cause."""

import bz2
import contextlib
import gzip
import lzma
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

from .errors import InputError
from .files import StrPath

MAX_SAMPLE_CHARS = 1 << 26
"""No line or file that holds one sample may be longer. It bounds what a reader keeps in memory."""

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def get_source_name(source: StrPath | int) -> str:
    """Return how a message refers to a path or a file descriptor."""
    return "standard input" if isinstance(source, int) else str(source)


def strip_compression_suffix(path: Path) -> Path:
    """Return `path` without a final `.gz`, `.bz2` or `.xz`."""
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


@contextlib.contextmanager
def open_text(
    source: StrPath | int, *, binary: bool = False, newline: str | None = None
) -> Iterator[IO[str]]:
    """Open a path or descriptor as UTF-8, decompressing a path that has a compression suffix.

    With `binary`, bytes that are not UTF-8 become surrogates.
    """
    name = get_source_name(source)
    options: dict[str, Any] = {
        "encoding": "utf-8-sig",
        "errors": "surrogateescape" if binary else "strict",
        "newline": newline,
    }
    if isinstance(source, int):
        open_file, options["closefd"] = open, False
    else:
        open_file = _DECOMPRESSORS.get(Path(source).suffix.lower(), open)
    try:
        with open_file(source, "rt", **options) as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot decompress {name}: {error}; restore the file") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the path") from None


def check_sample_text(text: str, location: object, *, binary: bool) -> str:
    """Return `text`, or raise an `InputError` if it is too long for a sample or has NUL bytes."""
    if len(text) > MAX_SAMPLE_CHARS:
        raise InputError(f"{location} has a sample of over {MAX_SAMPLE_CHARS} characters; split it")
    if not binary and "\0" in text:
        raise InputError(f"{location} holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return text


def read_lines(
    source: StrPath | int, *, binary: bool = False, newline: str | None = None
) -> Generator[str, None, None]:
    """Yield the lines of a file with their line ends, and without any byte-order marks."""
    with open_text(source, binary=binary, newline=newline) as file:
        name = get_source_name(source)
        while line := file.readline(MAX_SAMPLE_CHARS + 1):
            if line := check_sample_text(line, name, binary=binary).removeprefix("\ufeff"):
                yield line
