"""Running Yosys from the official `pyosys` wheel, in a subprocess."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import MissingToolError
from .process import run_tool

_LAUNCHER_SOURCE = """
import sys
from pyosys import libyosys
libyosys.run_pass("script " + sys.argv[1], libyosys.Design())
"""


def get_yosys_version() -> str:
    """Return the version of Yosys that `run_yosys` uses."""
    if importlib.util.find_spec("pyosys") is None:
        raise MissingToolError("Yosys is missing; install hdcgen again to get its pyosys package")
    return importlib.metadata.version("pyosys")


def run_yosys(commands: Sequence[str], *, cwd: Path) -> Path:
    """Run the Yosys `commands` in `cwd`, and return the path of the log.

    The commands must name only files that hdcgen wrote, by paths relative to `cwd`, so that no
    user-supplied path needs quoting.
    """
    get_yosys_version()
    (cwd / "script.ys").write_text("\n".join(commands) + "\n")
    log_path = cwd / "yosys.log"
    run_tool("Yosys", [sys.executable, "-c", _LAUNCHER_SOURCE, "script.ys"], cwd=cwd, log=log_path)
    return log_path


def get_abc_path() -> Path:
    """Return the path of the ABC executable in the `pyosys` wheel."""
    get_yosys_version()
    return Path(str(importlib.metadata.distribution("pyosys").locate_file("pyosys/yosys-abc")))
