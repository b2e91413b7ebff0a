"""Reading the records of FASTA and FASTQ files with dnaio."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.errors import InputError
from .source import Format, Source

SEQUENCE_FORMATS = (Format.FASTA, Format.FASTQ)


class _LineStream(io.RawIOBase):
    """A binary stream of `lines` with line feeds, which is the form that dnaio takes."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = iter(lines)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending and (line := next(self._lines, None)) is not None:
            self._pending = memoryview(line.strip().encode("ascii", "replace") + b"\n")
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count


def _filter_lines(lines: Iterable[str], file_format: Format) -> Iterator[str]:
    """Yield `lines` without comments or blank ones, except for an empty FASTQ sequence."""
    count = 0
    for line in lines:
        if file_format is Format.FASTA and line.startswith(";"):
            continue
        if not line.isspace() or (file_format is Format.FASTQ and count % 2):
            count += 1
            yield line


def read_sequences(source: Source, file_format: Format) -> Iterator[str]:
    """Yield the sequence of each record in `source`, without its name or its qualities."""
    import dnaio

    stream = io.BufferedReader(_LineStream(_filter_lines(source.read_lines(), file_format)))
    try:
        with (dnaio.FastaReader if file_format is Format.FASTA else dnaio.FastqReader)(
            stream
        ) as records:
            yield from (record.sequence.replace(" ", "") for record in records)
    except dnaio.FileFormatError as error:
        raise InputError(f"{source.name} is not valid as {file_format.value}: {error}") from None
