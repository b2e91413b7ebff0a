"""Running the OpenROAD executable that is on PATH."""

import functools
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import MissingToolError
from .process import get_cpu_count, get_tool_timeout, run_tool

OPENROAD_INSTALL_HINT = "install OpenROAD and put `openroad` on PATH (see docs/asic.md)"


@functools.cache
def _query_version(program: str) -> str:
    try:
        result = subprocess.run(
            [program, "-version"], capture_output=True, timeout=get_tool_timeout()
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MissingToolError(
            f"{program} does not start: {error}; {OPENROAD_INSTALL_HINT}"
        ) from None
    if result.returncode or not result.stdout.strip():
        error_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise MissingToolError(
            f"{program} does not start: {error_line or 'no message'}; {OPENROAD_INSTALL_HINT}"
        )
    return result.stdout.decode(errors="replace").strip().splitlines()[-1]


def get_openroad_version() -> str | None:
    """Return the version of the `openroad` on PATH, or `None` if there is none.

    Raises:
        MissingToolError: The executable exists but does not start.
    """
    program = shutil.which("openroad")
    return None if program is None else _query_version(program)


def format_tcl_variables(settings: Mapping[str, object]) -> str:
    """Return Tcl commands that set each variable in `settings` to a number, string or list.

    Strings are quoted, so that Tcl performs no substitution in them.
    """

    def format_word(value: object) -> str:
        if isinstance(value, list | tuple):
            return "{" + " ".join(map(format_word, value)) + "}"
        text = str(int(value) if isinstance(value, bool) else value)
        if re.search(r"[{}\\]", text):  # braces cannot quote these characters
            return re.sub(r"[\x00-/:-@[-`{-~]", lambda match: f"\\{ord(match[0]):03o}", text)
        return text if text.replace(".", "").replace("_", "").isalnum() else f"{{{text}}}"

    return "".join(f"set {name} {format_word(value)}\n" for name, value in settings.items())


def run_openroad(script: str, *, cwd: Path) -> None:
    """Run the Tcl `script` in `cwd`, where it is saved as `script.tcl` beside `openroad.log`."""
    program = shutil.which("openroad")
    if program is None:
        raise MissingToolError(f"OpenROAD is missing; {OPENROAD_INSTALL_HINT}")
    (cwd / "script.tcl").write_text(script)
    options = ["-no_init", "-no_splash", "-exit", "-threads", str(get_cpu_count())]
    command = [Path(program).absolute(), *options, "script.tcl"]
    run_tool("OpenROAD", command, cwd=cwd, log=cwd / "openroad.log")
