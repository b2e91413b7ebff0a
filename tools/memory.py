"""Detecting that this process or an external tool ran out of memory."""

import errno
import re
import signal
from pathlib import Path

from ..core.errors import OutOfMemoryError

# The messages of C++, Python, Rust, the C library, the dynamic loader, and of GCC, make, cocotb's
# runner and SymbiYosys when a child process is killed.
_MEMORY_MESSAGE = re.compile(
    r"std::bad_alloc|MemoryError|out of memory|memory exhausted|cannot allocate memory"
    r"|memory allocation .*failed|failed to map segment|can't start new thread"
    r"|Killed signal terminated|\] Killed$|return ?code(?:: |=)(?:-9|137)\b",
    re.IGNORECASE | re.MULTILINE,
)
# The kernel's out-of-memory killer sends SIGKILL, which a wrapper script reports as 128 + 9.
_KILLED_STATUSES = (-signal.SIGKILL, 128 + signal.SIGKILL)
_TAIL_CHARS = 1 << 14  # the part of a log that can describe how the tool ended
_REMEDY = "free some memory, or use a smaller design or data set"


def convert_memory_error(subject: str, error: Exception) -> OutOfMemoryError | None:
    """Return the one-line error for `error` if a failed allocation caused it, or else `None`."""
    if (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, ImportError | RuntimeError) and _MEMORY_MESSAGE.search(str(error)))
    ):
        return OutOfMemoryError(f"{subject} {OutOfMemoryError.MARKER}; {_REMEDY}")
    return None


def check_tool_memory(name: str, status: int, output: str, log_path: Path | None = None) -> None:
    """Raise an `OutOfMemoryError` if a failed tool was killed or could not allocate memory.

    Args:
        name: The tool's name, for the error message.
        status: The tool's exit status, which is negative for a signal.
        output: The tool's standard output and standard error.
        log_path: The log file to name in the error message.
    """
    if status in _KILLED_STATUSES:
        cause = f"{name} was ended by SIGKILL, so it probably {OutOfMemoryError.MARKER}"
    elif _MEMORY_MESSAGE.search(output[-_TAIL_CHARS:]):
        cause = f"{name} {OutOfMemoryError.MARKER}"
    else:
        return
    raise OutOfMemoryError(f"{cause}; {_REMEDY}" + (f" (log: {log_path})" if log_path else ""))
