"""A complete board design simulated in Verilator, with a pseudo-terminal as its serial port."""

import contextlib
import os
import subprocess
import tty
from importlib import resources
from typing import Self

from ...hdl import Design
from ...tools.cache import create_workspace, write_files
from .build import compile_program

_HARNESS_FILE = "board_harness.cpp"


class VirtualBoard:
    """A running simulation of a board. Use it in a `with` block.

    Args:
        design: The core with its serial bridge.
        divisor: Clock cycles per serial bit.

    Attributes:
        port: The path of the serial device, which accepts any baud rate.
    """

    def __init__(self, design: Design, divisor: int) -> None:
        harness = {
            _HARNESS_FILE: resources.files("hdcgen.sim.verilator")
            .joinpath(_HARNESS_FILE)
            .read_text()
        }
        program = compile_program(design, harness, ["-MAKEFLAGS", "OPT_FAST=-O2 OPT_GLOBAL=-O1"])
        with contextlib.ExitStack() as cleanup:
            directory = cleanup.enter_context(create_workspace("board"))
            write_files(directory, design.select_files(".hex"))
            # Keeping the device side open lets clients disconnect and reconnect.
            controller_fd, device_fd = os.openpty()
            cleanup.callback(os.close, device_fd)
            tty.setraw(device_fd)
            self.port = os.ttyname(device_fd)
            with open(controller_fd, "rb", buffering=0) as controller:  # noqa: PTH123 (not a path)
                command = [program, str(divisor)]
                self._process = subprocess.Popen(
                    command, cwd=directory, stdin=controller, stdout=controller
                )
            cleanup.callback(self._process.wait)
            cleanup.callback(self._process.kill)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def wait(self) -> None:
        """Block until the simulation exits."""
        self._process.wait()
