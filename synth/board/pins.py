"""Connecting a design to a board's oscillator, PLL and pins."""

import contextlib
import re
from dataclasses import dataclass
from typing import Any

from amaranth.build.res import ResourceError
from amaranth.hdl import ClockDomain, Elaboratable, Instance, Module, Signal
from amaranth.lib import io

from ...core.errors import CheckError, InputError, OutOfMemoryError
from ...tools.cache import create_workspace
from ...tools.nextpnr import run_fpga_tool
from .boards import Board

_PLL_FILE = "pll.v"
_RESET_MICROSECONDS = 20  # an iCE40's block RAMs read as zero for the first few microseconds
# The dedicated input pin of the only PLL on these iCE40s. An oscillator on this pin must drive the
# PLL directly, not through the fabric.
_PLL_PADS = {("iCE40UP5K", "SG48"): "35", ("iCE40HX1K", "TQ144"): "49"}
_NO_PLL = {("iCE40HX1K", "VQ100"), ("iCE40LP1K", "CM36")}


@dataclass(frozen=True)
class Clock:
    """The design's clock source."""

    mhz: float
    pll: str | None = None
    """The Verilog of the PLL module, or `None` if the oscillator is used directly."""
    from_pad: bool = False
    """Whether the oscillator drives the PLL through its dedicated pin."""


def select_clock(board: Board, mhz: float, *, required: bool) -> Clock:
    """Return a clock within 5% of `mhz`, or else the board's oscillator unless `required`.

    Raises:
        InputError: `required` is set and the board cannot generate that frequency.
    """
    platform = board.create_platform()
    oscillator_mhz, part = platform.default_clk_frequency / 1e6, (platform.device, platform.package)
    if mhz == oscillator_mhz or (part in _NO_PLL and not required):
        return Clock(oscillator_mhz)
    if part in _NO_PLL:
        raise InputError(f"{board.name} has no PLL, so it runs only at {oscillator_mhz:g} MHz")
    oscillator = platform.lookup(platform.default_clk).ios[0]
    from_pad = part in _PLL_PADS and _PLL_PADS[part] == oscillator.names[0]
    tool = ["icepll", "-m", *["-p"] * from_pad] if board.family == "ice40" else ["ecppll"]
    with create_workspace("pll") as directory:
        try:
            command = [*tool, "-i", f"{oscillator_mhz:g}", "-o", f"{mhz:g}", "-f", _PLL_FILE]
            tool_output = run_fpga_tool(command, cwd=directory).read_text()
        except OutOfMemoryError:
            raise
        except CheckError:
            tool_output = ""
        match = re.search(r"([\d.]+) MHz \(achieved|clkout0 frequency: ([\d.]+)", tool_output)
        achieved_mhz = float(match[1] or match[2]) if match else 0
        if not 0.95 * mhz <= achieved_mhz <= 1.05 * mhz:
            if not required:
                return Clock(oscillator_mhz)
            raise InputError(
                f"{board.name} cannot generate {mhz:g} MHz from its {oscillator_mhz:g} MHz "
                "oscillator; give another --clock"
            )
        return Clock(achieved_mhz, (directory / _PLL_FILE).read_text(), from_pad)


class BoardWrapper(Elaboratable):
    """Connects the module `name` to the first serial port, in reset until the clock is stable."""

    def __init__(self, name: str, board: Board, clock: Clock) -> None:
        self.name, self.board, self.clock = name, board, clock

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        domain: Any = ClockDomain("sync", reset_less=True)
        m.domains += domain
        source, locked = platform.request(platform.default_clk, dir="-"), Signal(init=1)
        if self.clock.from_pad:
            source = source.io
        else:
            m.submodules.oscillator = oscillator = io.Buffer(io.Direction.Input, source)
            source = oscillator.i
        if self.clock.pll is None:
            m.d.comb += domain.clk.eq(source)
        else:
            platform.add_file(_PLL_FILE, self.clock.pll)
            pll_ports = (
                ("clock_in", "clock_out") if self.board.family == "ice40" else ("clkin", "clkout0")
            )
            ports = (
                ("i", pll_ports[0], source),
                ("o", pll_ports[1], domain.clk),
                ("o", "locked", locked),
            )
            m.submodules.pll = Instance("pll", *ports)

        locked_async, locked_sync, reset_released = Signal(), Signal(), Signal()
        reset_timer = Signal(round(_RESET_MICROSECONDS * self.clock.mhz).bit_length() + 1)
        m.d.sync += [
            locked_async.eq(locked),
            locked_sync.eq(locked_async),
            reset_released.eq(reset_timer[-1]),
        ]
        m.d.sync += reset_timer.eq(
            (reset_timer + ~reset_timer[-1]) & locked_sync.replicate(len(reset_timer))
        )

        uart, busy = platform.request("uart", 0, dir="-"), Signal()
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.submodules.tx = tx = io.Buffer(io.Direction.Output, uart.tx)
        clock_ports = {"i_aclk": domain.clk, "i_aresetn": reset_released}
        m.submodules.board = Instance(self.name, **clock_ports, i_rx=rx.i, o_tx=tx.o, o_busy=busy)
        # The board may have no LED, or the LED may share a pin with the serial port.
        with contextlib.suppress(ResourceError):
            m.submodules.led = led = io.Buffer(
                io.Direction.Output, platform.request("led", 0, dir="-")
            )
            m.d.comb += led.o.eq(busy)
        if self.board.name.startswith("ulx3s"):
            # If wifi_gpio0 stays low, the ESP32's stock firmware replaces the bitstream.
            gpio0 = platform.request("esp32", 0, dir="-").gpio0
            m.submodules.wifi_gpio0 = wifi_gpio0 = io.Buffer(io.Direction.Output, gpio0)
            m.d.comb += wifi_gpio0.o.eq(1)
        return m
