"""Building a bitstream from a model, and programming a board with it."""

import json
import logging
import math
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth.build.run import LocalBuildProducts

from ...core.errors import CheckError, InputError, MissingToolError
from ...core.files import StrPath
from ...core.progress import report_progress
from ...golden.model import Model
from ...hdl import Design
from ...hdl.board.top import build_board_design
from ...hdl.emit.output_directory import OutputFiles, write_output_directory
from ...host.frames import BAUD
from ...sim.verilator.virtual_board import VirtualBoard
from ...tools.cache import build_cached_entry, compute_content_key, get_cache_root, write_files
from ...tools.nextpnr import get_nextpnr_version, run_fpga_tool
from ...tools.yosys import get_yosys_version, run_yosys
from .boards import Board, find_board
from .fitting import LOGIC, MEMORY, MULTIPLIERS, apply_compact_settings, check_fit, raise_fit_error
from .pins import BoardWrapper, Clock, select_clock

_TOP = "top"
_NETLIST = "netlist.v"
_OPENOCD_CONFIG = f"{_TOP}-openocd.cfg"
_MANIFEST = "hdcgen-board.json"
_MIN_BAUD_DIVISOR, _MAX_BAUD_ERROR = 8, 0.02
# ABC is given a realistic wire delay of 1 ns, so that it uses more LUTs to reduce logic depth.
_ABC_SCRIPT = "+&scorr;&sweep;&dc2;&dch -f;&if -W 1000;&st;&dch -f;&if -W 1000;&mfs"
_RETRY_OPTIONS = [["--seed", str(seed), "--tmg-ripup"] for seed in range(1, 7)]
# These options make placement slower, and give timing a higher weight.
_HIGH_EFFORT_OPTIONS = [
    "--placer-heap-alpha=0.02",
    "--placer-heap-timingweight=30",
    "--placer-heap-critexp=3",
]
# Below this ratio of achieved to target frequency, another placement seed is unlikely to succeed.
_MIN_RETRY_FMAX_RATIO = 0.88
_RESOURCES = {
    "ICESTORM_LC": ("logic_cells", LOGIC),
    "ICESTORM_RAM": ("block_rams", MEMORY),
    "ICESTORM_DSP": ("dsps", MULTIPLIERS),
    "TRELLIS_COMB": ("luts", LOGIC),
    "TRELLIS_FF": ("flip_flops", LOGIC),
    "DP16KD": ("block_rams", MEMORY),
    "MULT18X18D": ("dsps", MULTIPLIERS),
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Bitstream:
    """The result of a board build that meets timing."""

    board: str
    clock_mhz: float
    fmax_mhz: float
    baud: int
    settings: dict[str, object]
    """The hardware settings."""
    resources: dict[str, dict[str, int]]
    """The `used` and `available` count of each resource."""
    yosys: str
    nextpnr: str
    files: dict[str, Path]
    """The path in the cache of each output file, by file name."""

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Copy `files` to a directory, and write the other fields to `hdcgen-board.json` in it.

        Args:
            folder: The output directory.
            force: Whether to overwrite files that were edited, or that hdcgen did not write.

        Raises:
            InputError: Such a file would be overwritten and `force` is not set.
        """
        metadata = {key: value for key, value in vars(self).items() if key != "files"}
        files = {name: path.read_bytes() for name, path in self.files.items()}
        write_output_directory(folder, files, metadata, force=force, manifest=_MANIFEST)

    def program(self) -> None:
        """Load the bitstream into the board, with the programmer that amaranth-boards specifies.

        Raises:
            MissingToolError: The programmer is not installed, or the board specifies none.
            CheckError: The programmer failed.
        """
        platform = find_board(self.board).create_platform()
        directory = self.files["timing.txt"].parent
        try:
            platform.toolchain_program(LocalBuildProducts(str(directory)), _TOP)
        except FileNotFoundError as error:
            raise MissingToolError(f"{error.filename} programs this board; install it") from None
        except (NotImplementedError, TypeError):
            raise MissingToolError(f"program {self.board} with its vendor's tool") from None
        except subprocess.CalledProcessError as error:
            raise CheckError(f"{error.cmd[0]} failed; check that the board is plugged in") from None


def _list_programming_files(board: Board) -> list[str]:
    """Return the name of the bitstream, and of the other files that the programmer reads."""
    if board.family == "ice40":
        return [f"{_TOP}.bin"]
    uses_openocd = "{{name}}-openocd.cfg" in board.create_platform().file_templates
    return [f"{_TOP}.bit", *([f"{_TOP}.svf", _OPENOCD_CONFIG] if uses_openocd else [])]


def describe_board_output(board: Board) -> OutputFiles:
    """Return the files that `Bitstream.save` writes for `board`."""
    return OutputFiles(_MANIFEST, (*_list_programming_files(board), "timing.txt", _NETLIST))


@dataclass(frozen=True)
class _BuildInputs:
    """The validated inputs of a build. `divisor` is the number of clock cycles per UART bit."""

    model: Model
    board: Board
    clock: Clock
    divisor: int
    design: Design


def _prepare_build(
    model: Model, board: Board, clock_mhz: float | None, baud: int, fallback_mhz: float = 0
) -> _BuildInputs:
    """Select the clock and baud divisor, generate the design, and check that it can fit."""
    if clock_mhz is not None and not 1 <= clock_mhz <= 400:
        raise InputError(f"the clock must be between 1 and 400 MHz, got {clock_mhz:g}")
    target_mhz = clock_mhz or fallback_mhz or model.config.board_mhz[board.family]
    clock = select_clock(board, target_mhz, required=clock_mhz is not None)
    cycles_per_bit = 1e6 * clock.mhz / max(1, baud)
    divisor = round(cycles_per_bit)
    if (
        not _MIN_BAUD_DIVISOR <= divisor < 1 << 20
        or abs(cycles_per_bit / divisor - 1) > _MAX_BAUD_ERROR
    ):
        raise InputError(f"{clock.mhz:g} MHz cannot generate {baud} baud; try --baud 115200")
    design = build_board_design(model, divisor)
    check_fit(model, design, board)
    return _BuildInputs(model, board, clock, divisor, design)


def _synthesise_netlist(inputs: _BuildInputs) -> tuple[Path, list[list[str]]]:
    """Run Yosys. Return the netlist's directory, and the place and pack commands to run next."""
    design, board = inputs.design, inputs.board
    initial_commands, options = [f'scratchpad -set abc9.script "{_ABC_SCRIPT}"'], ""
    if board.family == "ice40":
        # Yosys 0.71 permutes a block RAM's contents by XOR, so undefined bits would corrupt others.
        options = "-dsp" * (board.device.multipliers > 0)
        initial_commands += [
            f"synth_ice40 {options} -top {_TOP} -run :map_ram",
            "memory_libmap -lib +/ice40/brams.txt",
            "setundef -zero -params t:$__ICE40_RAM4K_",
        ]
        options += " -run map_ram:"
    platform = board.create_platform(
        read_verilog_opts="-defer",
        synth_opts=options,
        script_after_read="\n".join(initial_commands),
        script_after_synth=f"write_verilog -noattr {_NETLIST}",
        emit_src=False,
    )
    for name in design.sources:
        platform.add_file(name, design.files[name])
    plan = platform.prepare(BoardWrapper(design.top, board, inputs.clock), _TOP)
    files = {name: content for name, content in plan.files.items() if not name.startswith("build_")}
    files |= design.select_files(".hex")

    def run_synthesis(directory: Path) -> None:
        _log.info("Synthesising for %s (in %s)", board.name, directory)
        write_files(directory, files)
        with report_progress(f"Synthesising for {board.name}"):
            run_yosys([f"script {_TOP}.ys"], cwd=directory)

    key = compute_content_key(sorted(files.items()), get_yosys_version())
    commands = json.loads(plan.files[f"build_{_TOP}.json"])["commands"]
    return build_cached_entry(
        get_cache_root() / "boards" / f"synth-{key}", run_synthesis
    ), commands[1:]


def _run_nextpnr(
    inputs: _BuildInputs, netlist_directory: Path, command: list[str], *options: str
) -> Path:
    """Run nextpnr's `command` with `options`, with caching, and return its output directory."""

    def run_placement(directory: Path) -> None:
        for suffix in (".json", ".pcf", ".lpf"):
            if (source := netlist_directory / f"{_TOP}{suffix}").exists():
                shutil.copy(source, directory)
        is_pack_only = "--pack-only" in options
        if not is_pack_only:
            _log.info("Placing and routing for %g MHz (in %s)", inputs.clock.mhz, directory)
        timing_options = [
            "--freq",
            f"{inputs.clock.mhz:g}",
            "--timing-allow-fail",
            "--report",
            "report.json",
        ]
        with report_progress("Packing cells" if is_pack_only else "Placing and routing"):
            run_fpga_tool([*command, *timing_options, *options], cwd=directory)
        (directory / f"{_TOP}.json").unlink()

    key = compute_content_key(
        netlist_directory.name, command, options, get_nextpnr_version(inputs.board.family)
    )
    return build_cached_entry(get_cache_root() / "boards" / f"place-{key}", run_placement)


def _read_report(directory: Path) -> dict[str, Any]:
    return json.loads((directory / "report.json").read_text())


def _read_fmax_mhz(directory: Path) -> float:
    return min(clock["achieved"] for clock in _read_report(directory)["fmax"].values())


def _count_resources(
    inputs: _BuildInputs, netlist_directory: Path, place_command: list[str]
) -> dict[str, dict[str, int]]:
    """Return the `used` and `available` count of each resource, or raise if one is exceeded."""
    # Remove the output option, and the output file name, which is the last argument.
    count_command = [arg for arg in place_command if arg not in ("--asc", "--textcfg")][:-1]
    directory = _run_nextpnr(inputs, netlist_directory, count_command, "--pack-only")
    utilization = _read_report(directory)["utilization"]
    resources = {}
    for cell, (name, resource) in _RESOURCES.items():
        if usage := utilization.get(cell):
            resources[name] = {"used": usage["used"], "available": usage["available"]}
            if usage["used"] > usage["available"]:
                details = (
                    f"{usage['used']:,} {name}, and {inputs.board.name} has {usage['available']:,}"
                )
                raise_fit_error(inputs.model, inputs.board, resource, details.replace("_", " "))
    return resources


def _build_bitstream(inputs: _BuildInputs, baud: int) -> Bitstream:
    """Try placement seeds until one meets timing, and pack its bitstream.

    If none meets timing, the result describes the fastest placement and has no bitstream file.
    """
    netlist_directory, (place_command, pack_command) = _synthesise_netlist(inputs)
    resources, placements = _count_resources(inputs, netlist_directory, place_command), []
    effort_options = list(_HIGH_EFFORT_OPTIONS)
    if inputs.board.family == "ecp5":
        effort_options.append("--placer-heap-no-ctrl-set")
    for options in ([], *_RETRY_OPTIONS):
        placements.append(
            _run_nextpnr(inputs, netlist_directory, place_command, *effort_options, *options)
        )
        if not _MIN_RETRY_FMAX_RATIO <= _read_fmax_mhz(placements[-1]) / inputs.clock.mhz < 1:
            break
    best_placement = max(placements, key=_read_fmax_mhz)
    files = {"timing.txt": best_placement / f"{_TOP}.tim"}
    if _read_fmax_mhz(best_placement) >= inputs.clock.mhz:
        names = _list_programming_files(inputs.board)

        def pack_bitstream(directory: Path) -> None:
            if _OPENOCD_CONFIG in names:
                shutil.copy(netlist_directory / _OPENOCD_CONFIG, directory)
            shutil.copy(best_placement / place_command[-1], directory)
            shutil.copy(files["timing.txt"], directory / "timing.txt")
            run_fpga_tool(pack_command, cwd=directory)
            (directory / place_command[-1]).unlink()

        key = compute_content_key(best_placement.name, pack_command, names)
        bitstream_directory = build_cached_entry(
            best_placement.with_name(f"pack-{key}"), pack_bitstream
        )
        output_paths = [
            *(bitstream_directory / name for name in names),
            bitstream_directory / "timing.txt",
            netlist_directory / _NETLIST,
        ]
        files = {path.name: path for path in output_paths}
    config = inputs.model.config
    return Bitstream(
        board=inputs.board.name,
        clock_mhz=inputs.clock.mhz,
        fmax_mhz=_read_fmax_mhz(best_placement),
        baud=baud,
        settings={key: getattr(config, key) for key in config.list_hardware_keys()},
        resources=resources,
        yosys=get_yosys_version(),
        nextpnr=get_nextpnr_version(inputs.board.family),
        files=files,
    )


def build_board(
    model: Model,
    board: str,
    *,
    clock_mhz: float | None = None,
    baud: int = BAUD,
    **hardware: object,
) -> Bitstream:
    """Build a bitstream of a model's accelerator for an FPGA board. Every step is cached.

    Args:
        model: The model whose accelerator is built.
        board: The board's name, such as `icebreaker`.
        clock_mhz: The required clock frequency. The default is the engine's frequency for the FPGA
            family, which is lowered if the design does not meet timing at it.
        baud: The baud rate of the serial port.
        hardware: Hardware settings. Any other setting that is at its default takes the value that
            minimises area.

    Returns:
        The bitstream, with its timing and resource usage.

    Raises:
        InputError: The board is unknown, the design does not fit, or the board cannot generate
            `clock_mhz` or `baud`.
        CheckError: A tool failed, or the design does not meet timing.
    """
    model, target_board = apply_compact_settings(model, **hardware), find_board(board)
    result = _build_bitstream(_prepare_build(model, target_board, clock_mhz, baud), baud)
    if result.fmax_mhz < result.clock_mhz and clock_mhz is None:
        lower_mhz = math.floor(_MIN_RETRY_FMAX_RATIO * result.fmax_mhz)
        _log.info("Timing is met at only %.1f MHz, so trying %d", result.fmax_mhz, lower_mhz)
        result = _build_bitstream(_prepare_build(model, target_board, None, baud, lower_mhz), baud)
    if result.fmax_mhz < result.clock_mhz:
        raise CheckError(
            f"the design reaches {result.fmax_mhz:.1f} MHz, not {result.clock_mhz:g}; "
            f"give a lower --clock (report: {result.files['timing.txt']})"
        )
    return result


def count_board_resources(model: Model, board: str) -> dict[str, dict[str, int]]:
    """Return the resource usage of `model` on `board`, with unchanged settings and no placement."""
    inputs = _prepare_build(model, find_board(board), None, BAUD)
    netlist_directory, (place_command, _) = _synthesise_netlist(inputs)
    return _count_resources(inputs, netlist_directory, place_command)


def virtual_board(
    model: Model,
    board: str,
    *,
    clock_mhz: float | None = None,
    baud: int = BAUD,
    **hardware: object,
) -> VirtualBoard:
    """Start a Verilator simulation of the design that `build_board` would build.

    The arguments are those of `build_board`.

    Returns:
        A context manager whose `port` is the path of the simulated board's serial port.
    """
    inputs = _prepare_build(
        apply_compact_settings(model, **hardware), find_board(board), clock_mhz, baud
    )
    return VirtualBoard(inputs.design, inputs.divisor)
