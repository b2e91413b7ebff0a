"""Running the stages of the ASIC flow. Each is cached in a directory keyed by all its inputs."""

import logging
import time
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path

from ...core.progress import report_progress
from ...tools.cache import build_cached_entry, compute_content_key, get_cache_root, write_files
from ...tools.openroad import format_tcl_variables, get_openroad_version, run_openroad
from .platforms import Library

_log = logging.getLogger(__name__)


def run_stage(
    name: str,
    description: str | None,
    library: Library,
    inputs: object,
    write_outputs: Callable[[Path], object],
    previous_directory: Path | None = None,
) -> Path:
    """Run a stage unless it is cached, and return its directory.

    The directory has the symbolic links `pdk`, to the platform, and `previous`, to
    `previous_directory`. They keep user-supplied paths out of every script.

    Args:
        name: The prefix of the directory's name.
        description: The progress message, or `None` for a stage that is too short to report.
        library: The platform, whose files are part of the cache key.
        inputs: Everything else that the outputs depend on. Its `repr` is part of the cache key.
        write_outputs: A function that does the stage's work in the directory that it is passed.
        previous_directory: The directory of the stage whose outputs this stage reads.
    """

    def build_entry(directory: Path) -> None:
        level = logging.INFO if description else logging.DEBUG
        _log.log(level, "%s (in %s)", description or name, directory)
        start_time = time.monotonic()
        (directory / "pdk").symlink_to(library.directory)
        if previous_directory:
            (directory / "previous").symlink_to(Path("..", previous_directory.name))
        with report_progress(description or name):
            write_outputs(directory)
        _log.log(level, "  done in %.0f s", time.monotonic() - start_time)

    key = compute_content_key(
        library.digest, previous_directory and previous_directory.name, inputs
    )
    return build_cached_entry(get_cache_root() / "asic" / f"{name}-{key}", build_entry)


def read_table(path: Path) -> list[list[str]]:
    """Return the rows of a file that a Tcl script wrote with `write_table`."""
    return [line.split("\t") for line in path.read_text().splitlines()]


def _read_tcl_script(name: str) -> str:
    return resources.files("hdcgen.synth.asic").joinpath("tcl", f"{name}.tcl").read_text()


def run_openroad_stage(
    name: str,
    description: str,
    library: Library,
    previous_directory: Path,
    settings: Mapping[str, object],
    files: Mapping[str, str] | None = None,
) -> Path:
    """Run `tcl/<name>.tcl` in OpenROAD as a cached stage, and return the stage's directory.

    `settings` and the platform's parameters become Tcl variables, and `files` are written to the
    directory first. The other arguments are those of `run_stage`.
    """
    platform = library.platform
    platform_settings = {
        "liberties": [f"pdk/{name}" for name in library.liberty_files],
        "lefs": library.lefs,
        "dont_use": platform.dont_use,
        "tie_cells": [platform.tie_high[0], platform.tie_low[0]],
        "gate_clock_pin": library.technology.clock_gate.clock,
        "core_margin": platform.core_margin_um,
        **platform.tcl_variables,
    }
    body = _read_tcl_script("common") + "\n" + _read_tcl_script(name)
    used_settings = {
        key: value for key, value in (platform_settings | dict(settings)).items() if key in body
    }
    script = f"{format_tcl_variables(used_settings)}\n{body}"

    def run_script(directory: Path) -> None:
        write_files(directory, files or {})
        run_openroad(script, cwd=directory)

    return run_stage(
        name,
        description,
        library,
        (script, files, get_openroad_version()),
        run_script,
        previous_directory,
    )
