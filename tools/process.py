"""Running an external program with a timeout, and writing its output to a log file."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.errors import CheckError, InputError
from .memory import check_tool_memory
from .scratch import create_process_group, create_temp_directory

_TEMP_DIRECTORY_VARIABLES = ("TMPDIR", "TMP", "TEMP")
_ERROR_PATTERN = re.compile(r"error|fatal|%warning|not found|no such file", re.IGNORECASE)


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    get_affinity = getattr(os, "sched_getaffinity", None)
    return len(get_affinity(0)) if get_affinity else os.cpu_count() or 1


def get_tool_timeout() -> float:
    """Return the timeout in seconds for one run of an external program, `HDCGEN_TIME_LIMIT`."""
    text = os.environ.get("HDCGEN_TIME_LIMIT", "3600")
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 1e6:
            return float(text)
    raise InputError(f"HDCGEN_TIME_LIMIT must be a number of seconds up to 1e6, got {text!r}")


def find_first_error(log_path: Path) -> str:
    """Return the first error line of the log, or its last line if none reports an error."""
    lines = [
        line.strip() for line in log_path.read_text(errors="replace").splitlines() if line.strip()
    ]
    # Lines with -W options, such as -Werror, only echo a compiler command.
    error_lines = [line for line in lines if _ERROR_PATTERN.search(line) and " -W" not in line]
    # Prefer explicit error markers: an HDL signal can be named `error`, and warnings also match.
    error_lines = [
        line for line in error_lines if "ERROR:" in line or "%Error" in line
    ] or error_lines
    return (error_lines[:1] or lines[-1:] or ["no output"])[0][:300]


def run_tool(
    name: str,
    command: Sequence[str | Path],
    *,
    cwd: Path,
    log: Path,
    env: Mapping[str, str] | None = None,
) -> None:
    """Run `command` without a shell.

    Every process that it starts is killed when this call returns, or when this process dies.

    Args:
        name: The tool's name, for error messages.
        command: The executable and its arguments.
        cwd: The working directory.
        log: The file that receives standard output and standard error.
        env: The environment variables. The default is this process's environment.

    Raises:
        OutOfMemoryError: The tool was killed or could not allocate memory.
        CheckError: The tool failed, or exceeded `HDCGEN_TIME_LIMIT`.
    """
    timeout = get_tool_timeout()
    with contextlib.ExitStack() as cleanup_stack:
        # The tool gets a private TMPDIR: killed compilers leave files in it, and Icarus and ABC
        # pass its path to a shell unquoted.
        temp_directory = str(cleanup_stack.enter_context(create_temp_directory("tool")))
        env = {
            **(os.environ if env is None else env),
            **dict.fromkeys(_TEMP_DIRECTORY_VARIABLES, temp_directory),
        }
        reap_stack = cleanup_stack.enter_context(contextlib.ExitStack())
        process_group = cleanup_stack.enter_context(create_process_group("kill -s KILL 0"))
        with log.open("wb") as log_file:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=subprocess.STDOUT,
                process_group=process_group,
            )
        reap_stack.callback(process.wait)
        reap_stack.callback(process.kill)  # in case it has left the process group
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise CheckError(
                f"{name} did not finish in {timeout:g} s; try a smaller width or raise "
                f"HDCGEN_TIME_LIMIT (log: {log})"
            ) from None
    if status:
        check_tool_memory(name, status, log.read_text(errors="replace"), log)
    if status < 0:
        signal_name = signal.Signals(-status).name
        raise CheckError(f"{name} was ended by {signal_name}: {find_first_error(log)} (log: {log})")
    if status:
        raise CheckError(f"{name} failed: {find_first_error(log)} (log: {log})")
