"""The entry point of `reproduce`, which runs every part that the installed tools allow."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..core.files import StrPath
from ..golden import CheckError, InputError, MissingToolError
from ..synth.asic.platforms import find_platform_directory
from ..tools.openroad import OPENROAD_INSTALL_HINT, get_openroad_version
from .accuracy import reproduce_accuracy
from .ghrr import reproduce_ghrr
from .report import Plot, Report, Table
from .silicon import reproduce_silicon

PARTS = ("accuracy", "silicon", "ghrr")
MAX_SEEDS = 100


def _find_corpus(data: StrPath | None) -> Path:
    directory = Path(data or os.environ.get("HDCGEN_DATA") or "data").absolute()
    for corpus in (directory, directory / "langrec"):
        if (corpus / "train").is_dir() and (corpus / "test").is_dir():
            return corpus
    raise InputError(
        f"neither {directory} nor its subdirectory langrec has train and test directories; "
        "give the corpus that `make data` fetches"
    )


def _find_platform(pdk: StrPath | None) -> Path:
    directory = find_platform_directory("nangate45", pdk)
    if get_openroad_version() is None:
        raise MissingToolError(f"OpenROAD is missing; {OPENROAD_INSTALL_HINT}")
    return directory


def reproduce(
    data: StrPath | None = None,
    *,
    parts: Sequence[str] = PARTS,
    seeds: int = 5,
    pdk: StrPath | None = None,
) -> Report:
    """Reproduce the papers' tables and figures, with hdcgen's results beside the published ones.

    Results that need OpenROAD or the cell library are listed in `skipped` if either is missing. A
    part in which a tool or a check fails is listed in `failures`, and the other parts still run.

    Args:
        data: The `langrec` corpus, or its parent directory. The default is `HDCGEN_DATA`, or else
            `data`.
        parts: The parts to run, from `accuracy`, `silicon` and `ghrr`.
        seeds: The number of random seeds over which accuracy is averaged.
        pdk: The `flow/platforms` directory of OpenROAD-flow-scripts. The default is `HDCGEN_PDK`.

    Returns:
        The tables and plots, with what was skipped and what failed.

    Raises:
        InputError: `parts` or `seeds` is invalid, or the corpus is missing.
    """
    if unknown_parts := [part for part in parts if part not in PARTS]:
        raise InputError(f"each part must be one of {', '.join(PARTS)}, got {unknown_parts[0]!r}")
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be between 1 and {MAX_SEEDS}, got {seeds}")
    report, platform_directory = Report(), None
    corpus = _find_corpus(data) if {"accuracy", "silicon"} & set(parts) else None
    if {"silicon", "ghrr"} & set(parts):
        try:
            platform_directory = _find_platform(pdk)
        except MissingToolError as error:
            report.skipped.append(f"Area, time and energy: {error}.")
    runners: dict[str, Callable[[], Iterable[Table | Plot]]] = {}
    if corpus:
        runners["accuracy"] = functools.partial(reproduce_accuracy, corpus, seeds)
    if corpus and platform_directory:
        runners["silicon"] = functools.partial(reproduce_silicon, corpus, platform_directory)
    runners["ghrr"] = functools.partial(reproduce_ghrr, platform_directory, report.skipped)
    for part in (part for part in runners if part in parts):
        try:
            for item in runners[part]():
                report.parts.setdefault(part, []).append(item)
        except CheckError as error:
            report.failures.append(f"{part}: {error}")
    return report
