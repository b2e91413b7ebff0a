"""Writing a set of files to a directory without overwriting the files that are already there."""

import contextlib
import os
import shutil
import signal
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...core.files import (
    StrPath,
    check_writable_directory,
    copy_permissions,
    create_temporary_name,
    resolve_path,
)
from ...core.outputs import check_not_input
from ...tools.cache import write_files
from .manifests import Manifest, hash_content, read_manifests


@dataclass(frozen=True)
class OutputFiles:
    """What a command writes: its manifest's name, and glob patterns for the other files."""

    manifest: str
    patterns: Collection[str] = ()


@contextlib.contextmanager
def _defer_signals() -> Iterator[None]:
    """Defer Ctrl-C and termination until the block ends."""
    pending_signals: list[int] = []
    is_main_thread = (
        threading.current_thread() is threading.main_thread()
    )  # only it receives signals
    signal_numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main_thread else ()
    handlers = {
        number: signal.signal(number, lambda number, _: pending_signals.append(number))
        for number in signal_numbers
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in pending_signals:
            signal.raise_signal(number)


class _ExistingFiles:
    """The files in `directory`, classified by manifest. `manifest_name` is this command's."""

    def __init__(self, directory: Path, manifest_name: str) -> None:
        self.directory = directory
        self.other_manifests = read_manifests(directory)
        self.manifest = self.other_manifests.pop(manifest_name, None)
        self.hashes = self.manifest.hashes if self.manifest else {}

    def find_other_owner(self, name: str) -> Manifest | None:
        """Return the manifest of another output that the file `name` belongs to."""
        manifests = self.other_manifests.values()
        return next(
            (other for other in manifests if other.matches_file(self.directory, name)), None
        )

    def list_removable(self) -> list[str]:
        """Return the files that the previous run wrote, and that no other output needs."""
        return [
            name
            for name in self.hashes
            if os.path.isfile(self.directory / name)  # noqa: PTH113 (never raises)
            # A manifest can name any path, and a symbolic link can point anywhere.
            and (self.directory / name).resolve().is_relative_to(self.directory)
            and not self.find_other_owner(name)
        ]

    def check_subdirectories(self, names: Iterable[str]) -> None:
        """Raise an `InputError` unless the directory of each of `names` can be written to."""
        for parent in sorted({parent for name in names for parent in Path(name).parents}):
            path = self.directory / parent
            if os.path.lexists(path) and not path.is_dir():
                raise InputError(f"{path} is in the way of a generated directory; move it")
            check_writable_directory(path)

    def check_replaceable(self, name: str, *, force: bool, content: bytes | None = None) -> None:
        """Raise an `InputError` if replacing the file `name` with `content` would lose data."""
        path = self.directory / name
        if not os.path.lexists(path):
            return
        if not path.is_file():
            raise InputError(f"{path} is in the way of a generated file; move it")
        if force or (content is not None and path.read_bytes() == content):
            return
        manifest = self.manifest
        if owner := self.find_other_owner(name):
            problem = f"belongs to another output, which {owner.name} lists"
        elif manifest and (name == manifest.name or manifest.matches_file(self.directory, name)):
            if os.access(path, os.W_OK):
                return
            problem = "is read-only"
        elif name in self.hashes:
            problem = "has changes that hdcgen did not make"
        else:
            problem = "exists and is not an earlier output of this command"
        raise InputError(
            f"{path} {problem}; move it, choose another directory, or pass --force to lose it"
        )


def resolve_output_directory(directory: StrPath) -> Path:
    """Return the absolute path of `directory`, if files can be created in it."""
    path = resolve_path(directory)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; give the name of a directory")
    check_writable_directory(path)
    return path


def check_output_directory(
    directory: StrPath, output: OutputFiles, *, force: bool, inputs: Collection[StrPath] = ()
) -> None:
    """Raise now any `InputError` that saving `output` in `directory` could raise after the work.

    Args:
        force: Accept files that were edited, or that are not from an earlier run.
        inputs: Files that the command reads. They are never replaced, even with `force`.
    """
    path = resolve_output_directory(directory)
    existing = _ExistingFiles(path, output.manifest)
    existing.check_subdirectories(output.patterns)
    names = {output.manifest, *existing.list_removable()}
    for pattern in output.patterns:
        names |= {match.relative_to(path).as_posix() for match in path.glob(pattern)} or {pattern}
    for name in sorted(names):
        if (path / name).is_file():
            check_not_input(path / name, inputs)
        existing.check_replaceable(name, force=force)


def _update_directory(
    existing: _ExistingFiles, files: Mapping[str, bytes], stale_names: list[str], force: bool
) -> None:
    directory = existing.directory
    existing.check_subdirectories(files)
    for name in sorted([*files, *stale_names]):
        existing.check_replaceable(name, force=force, content=files.get(name))
    staging = create_temporary_name(directory / "staging")
    try:
        staging.mkdir(mode=0o700)  # the files do not have their final permissions yet
        write_files(staging, files)
        for name in files:
            if (directory / name).exists():
                copy_permissions(directory / name, staging / name)
        with _defer_signals():
            for name in stale_names:
                (directory / name).unlink()
            for name in files:  # the manifest is last, so a rerun can finish the job
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).replace(directory / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_output_directory(
    directory: StrPath,
    files: Mapping[str, bytes],
    metadata: Mapping[str, object],
    *,
    manifest: str,
    force: bool,
    retained_patterns: Collection[str] = (),
) -> None:
    """Write `files` to `directory`, with a manifest of their hashes and `metadata`.

    The files of the previous run are replaced, keeping their permissions, or removed. A symbolic or
    hard link at the path of a file is replaced itself, so its other names keep their contents.

    Args:
        manifest: File name of the manifest. It differs for each output in a directory.
        force: Also replace or remove files that were edited, or are not from an earlier run.
        retained_patterns: Glob patterns for files of the previous run that are not removed.
    """
    path = resolve_output_directory(directory)
    existing = _ExistingFiles(path, manifest)
    hashes = {name: hash_content(content) for name, content in files.items()}
    for name in existing.list_removable():
        if any(map(Path(name).match, retained_patterns)):
            hashes.setdefault(name, existing.hashes[name])
    files = {**files, manifest: Manifest(manifest, hashes, metadata).encode()}
    if path.exists():
        stale_names = [name for name in existing.list_removable() if name not in hashes]
        _update_directory(existing, files, stale_names, force)
        return
    staging = create_temporary_name(path)
    try:
        write_files(staging, files)
        staging.rename(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
