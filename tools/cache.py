"""The per-user build cache.

Each entry is a directory that is named after a hash of its inputs. An entry is valid only once it
contains the marker file `.complete`.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import filelock
import platformdirs

from ..core.errors import CheckError
from ..core.files import create_temporary_name
from .scratch import create_temp_directory


def get_cache_root() -> Path:
    """Return `HDCGEN_CACHE`, or the operating system's default cache directory for hdcgen."""
    return Path(os.environ.get("HDCGEN_CACHE") or platformdirs.user_cache_dir("hdcgen")).absolute()


def compute_content_key(*parts: object) -> str:
    """Return a 20-digit hexadecimal hash of the `repr` of `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def is_entry_complete(entry: Path) -> bool:
    """Return whether the build of the cache directory `entry` ran to completion."""
    return (entry / ".complete").exists()


def _remove_entry(entry: Path) -> None:
    """Rename `entry` and then delete it, since a tool of a killed build may still write to it."""
    discard_directory = entry.with_name(f"{entry.name}.discarded")
    if entry.exists():
        discard_directory.mkdir(exist_ok=True)
        entry.rename(create_temporary_name(discard_directory / entry.name))
    shutil.rmtree(discard_directory, ignore_errors=True)


def build_cached_entry(entry: Path, build: Callable[[Path], None]) -> Path:
    """Return the cache directory `entry`, building it first unless it is complete.

    A file lock serializes concurrent builds. The output of an interrupted build is deleted.

    Args:
        entry: The directory of the cache entry.
        build: A function that fills the empty directory that it is passed.
    """
    if not is_entry_complete(entry):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(entry.with_name(f"{entry.name}.lock")):
            if not is_entry_complete(entry):
                _remove_entry(entry)
                entry.mkdir()
                build(entry)
                (entry / ".complete").touch()
    return entry


def create_workspace(purpose: str) -> AbstractContextManager[Path]:
    """Return a context manager that yields a temporary directory named after `purpose`.

    The directory is kept after a `CheckError`, because the error message names a log in it.
    """
    return create_temp_directory(purpose, keep_on=(CheckError,))


def write_files(directory: Path, files: Mapping[str, str | bytes]) -> None:
    """Write `files`, keyed by relative path, into `directory`. Text is UTF-8 on every platform."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
