"""Writing a file so that an interruption leaves either the old contents or the new."""

import contextlib
import os
import secrets
import shutil
import stat
import tempfile
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

StrPath = str | os.PathLike[str]


def create_temporary_name(target: Path) -> Path:
    """Return an unused hidden path beside `target`, so that renaming it to `target` is atomic."""
    return target.with_name(f".hdcgen-{secrets.token_hex(6)}.tmp")


def resolve_path(path: StrPath) -> Path:
    """Return the absolute `path` with its symbolic links resolved. It need not exist."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        Path(path).stat()  # reports a link loop as an OSError, unlike Path.resolve
    return Path(path).resolve()


def check_parents(path: Path) -> Path:
    """Return `path`, or raise an `InputError` if one of its parent directories is a file."""
    if parent_files := [parent for parent in path.parents if parent.is_file()]:
        raise InputError(f"{parent_files[0]} is a file, not a directory; check the path")
    return path


def check_file_name(path: StrPath) -> Path:
    """Return `path`, unless it names a directory or passes through a file."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise InputError(f"{path} is a directory; give the name of a file to write")
    return check_parents(target)


def check_writable_directory(directory: StrPath) -> None:
    """Raise an `InputError` unless files can be created in `directory`, which need not exist."""
    path = check_parents(resolve_path(directory))
    nearest_existing = next(parent for parent in (path, *path.parents) if parent.exists())
    try:
        # Permission bits do not show a full disk, a quota or a file system such as /proc.
        with tempfile.TemporaryFile(dir=nearest_existing, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(
            f"cannot create files in {nearest_existing}: {error.strerror}; "
            "choose another output path, or check the directory's permissions and free space"
        ) from None


def copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the owner, group, mode and access control list of `source`.

    If the group cannot be kept, its permission bits are cleared, so no other group gains access.
    """
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    for owner in (status.st_uid, -1):  # only a privileged process can set another owner
        with contextlib.suppress(OSError):
            os.chown(destination, owner, status.st_gid)
            break
    if destination.stat().st_gid == status.st_gid:
        with contextlib.suppress(OSError):
            shutil.copystat(source, destination)  # for the extended attributes
        os.utime(destination)
    else:
        mode &= ~stat.S_IRWXG
    if stat.S_IMODE(destination.stat().st_mode) != mode:  # FAT has one mode, and refuses chmod
        destination.chmod(mode)


def write_atomically(path: StrPath, content: BinaryIO) -> None:
    """Replace the file at `path` with `content`, creating its directory if necessary.

    An existing file keeps its permissions. A symbolic link stays, and its target is replaced.
    Other hard links to the file keep the old contents.
    """
    target = check_file_name(path)
    if target.exists() and not target.is_file():
        with target.open("wb") as file:  # a device or a pipe, which a rename would destroy
            shutil.copyfileobj(content, file)
        return
    target = resolve_path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path, is_replacement = create_temporary_name(target), target.exists()
    initial_mode = target.stat().st_mode & stat.S_IRWXU if is_replacement else 0o666
    try:
        descriptor = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, initial_mode)
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        if is_replacement:
            copy_permissions(target, temporary_path)
        temporary_path.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)  # instead of the temporary name, or of none
        raise
    finally:
        temporary_path.unlink(missing_ok=True)
