"""Compilation of a design for cocotb, to the paths at which cocotb's runner expects the result.

The runner's build step is not used because it exposes every signal, caches nothing, compiles
Verilog-2005 as SystemVerilog, and fails if cocotb is installed under a path with a space.
"""

import sys
from pathlib import Path

from cocotb_tools import config

from ...hdl import Design
from ...tools.process import run_tool
from ...tools.simulators import require_simulator
from ..verilator.build import compile_program
from .messages import WAVES_FILE, BenchJob

_LIBRARY_LINK = "cocotb_libs"
_MAX_TOGGLE_WIDTH = (
    "16384"  # Toggles are counted only for signals and memories of at most this many bits.
)


def build_for_verilator(design: Design, directory: Path, job: BenchJob) -> None:
    """Compile `design`, and link the executable into `directory` under the top module's name."""
    files = {
        "ports.vlt": f'`verilator_config\npublic_flat_rw -module "{design.top}" -port "*"\n',
        "main.cpp": (config.share_dir / "lib" / "verilator" / "verilator.cpp").read_text(),
    }
    linker_flags = f"-L../{_LIBRARY_LINK} -Wl,-rpath,{_LIBRARY_LINK} -lcocotbvpi_verilator"
    if sys.platform == "linux":  # cocotb's libraries find the system's C++ library when they load
        linker_flags += " -Wl,--allow-shlib-undefined"
    options = [
        "--vpi",
        "--timescale",
        "1ns/1ps",
        "-MAKEFLAGS",
        "OPT_FAST=-O1 OPT_GLOBAL=-O0",
        "-LDFLAGS",
        linker_flags,
    ]
    options += ["--trace", "--trace-max-width", "65536"] * job.waves
    options += [
        "--coverage-line",
        "--coverage-toggle",
        "--coverage-max-width",
        _MAX_TOGGLE_WIDTH,
    ] * job.coverage
    program = compile_program(design, files, options, links={_LIBRARY_LINK: config.libs_dir})
    (directory / _LIBRARY_LINK).symlink_to(config.libs_dir)
    (directory / design.top).symlink_to(program)


def build_for_icarus(design: Design, directory: Path, job: BenchJob) -> None:
    """Compile the sources of `design`, which are already in `directory`, to `sim.vvp`."""
    icarus = require_simulator("icarus")
    (directory / "options").write_text("+timescale+1ns/1ps\n")
    standard = "-g2012" if design.select_files(".sv") else "-g2005"
    command = [icarus.program, standard, "-f", "options", "-o", "sim.vvp", "-s", design.top]
    if job.waves:
        (directory / "waves.vh").write_text(
            f'module hdcgen_waves;\n  initial begin\n    $dumpfile("{WAVES_FILE}");\n'
            f"    $dumpvars(0, {design.top});\n  end\nendmodule\n"
        )
        command += ["-s", "hdcgen_waves", "waves.vh"]
    command += [f"./{source}" for source in design.sources]
    run_tool(
        "Icarus Verilog",
        command,
        cwd=directory,
        log=directory / "build.log",
        env=icarus.environment,
    )
