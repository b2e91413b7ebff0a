"""Running nextpnr and the PLL and bitstream tools from their YoWASP wheels, in subprocesses."""

import importlib.metadata
import sys
from collections.abc import Sequence
from pathlib import Path

from .process import run_tool

_LAUNCHER_SOURCE = """
import sys
from importlib.metadata import entry_points
(tool,) = entry_points(group="console_scripts", name="yowasp-" + sys.argv.pop(1))
tool.load()()
"""


def get_nextpnr_version(family: str) -> str:
    """Return the version of nextpnr for `family`, which is `ice40` or `ecp5`."""
    return importlib.metadata.version(f"yowasp-nextpnr-{family}")


def run_fpga_tool(command: Sequence[str], *, cwd: Path) -> Path:
    """Run a command such as `icepack a.asc a.bin` in `cwd`, and return the path of its log."""
    log_path = cwd / f"{command[0]}.log"
    run_tool(command[0], [sys.executable, "-c", _LAUNCHER_SOURCE, *command], cwd=cwd, log=log_path)
    return log_path
