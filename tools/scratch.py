"""Process groups and temporary directories that are cleaned up even after a SIGKILL.

No `finally` clause runs in a killed process, so a separate shell process does the cleanup.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

_SYSTEM_TEMP_DIRECTORIES = ("/tmp", "/var/tmp")


@contextlib.contextmanager
def create_process_group(cleanup_command: str, *cleanup_args: str | Path) -> Iterator[int]:
    """Yield the ID of a new process group, and terminate the group on context exit.

    Args:
        cleanup_command: Shell command that the group leader runs if this process exits first. It
            must be a constant; pass variable text in `cleanup_args`.
        cleanup_args: Positional parameters of `cleanup_command`.
    """
    # The leader blocks until end of file on a pipe whose only writer is this process.
    command = ["/bin/sh", "-c", f"read _; {cleanup_command}", "hdcgen-cleanup", *cleanup_args]
    with subprocess.Popen(
        command,
        cwd="/",
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as leader:
        try:
            yield leader.pid
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, signal.SIGKILL)


def is_shell_safe(path: Path) -> bool:
    """Return whether `path` is safe unquoted in a makefile or shell command, as tools use it."""
    return re.fullmatch(r"[\w./+@~-]+", str(path)) is not None


def _select_temp_root() -> Path:
    default_root = Path(tempfile.gettempdir()).resolve()
    candidates = (default_root, *(Path(name).resolve() for name in _SYSTEM_TEMP_DIRECTORIES))
    usable_roots = (path for path in candidates if is_shell_safe(path) and os.access(path, os.W_OK))
    return next(usable_roots, default_root)


@contextlib.contextmanager
def create_temp_directory(
    purpose: str, *, keep_on: tuple[type[Exception], ...] = ()
) -> Iterator[Path]:
    """Yield a temporary directory for external tools, and delete it on context exit.

    The directory is under `TMPDIR` only if that path is shell-safe.

    Args:
        purpose: A word to include in the directory's name.
        keep_on: The exception types after which the directory is kept.
    """
    directory = Path(tempfile.mkdtemp(prefix=f"hdcgen-{purpose}-", dir=_select_temp_root()))
    # The delay lets the tools that work in the directory be killed first.
    with create_process_group('sleep 1; rm -rf -- "$1"', directory):
        should_keep = False
        try:
            yield directory
        except keep_on:
            should_keep = True
            raise
        finally:
            if not should_keep:
                shutil.rmtree(directory, ignore_errors=True)
