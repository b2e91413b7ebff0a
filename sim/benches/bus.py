"""A core's clock, reset and AXI4-Lite port, driven by cocotbext-axi for a blocking driver."""

import logging
import random
from collections import Counter
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any, TypeVar

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import Task, resume
from cocotb.triggers import ClockCycles, Event, FallingEdge, First, RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from ...core.errors import CheckError
from ...host.transport import BusError, HangError
from .monitor import Dut, Monitor

PERIOD_NS = 10
_REGISTER_TIMEOUT_CYCLES = 10_000

Result = TypeVar("Result")


class Bus:
    """A `Transport` that stalls at random and checks the handshake rules of the core's outputs.

    The public methods block, so call them from a thread created by cocotb's `bridge`. Those that
    wait for the core raise `CheckError` after an AXI violation, and `HangError` on a timeout.

    Args:
        dut: The design under test.
    """

    def __init__(self, dut: Dut) -> None:
        self.dut = dut
        self.hits: Counter[str] = Counter()
        """The hit count of each functional point."""
        self.last_written_values: dict[int, int] = {}
        """The last value that `write` stored at each address since the last reset."""
        self._violation: str | None = None
        self._violation_event = Event()
        self._stall_tasks: list[Task[None]] = []
        self._stalled_cycles = 0
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        self._lite_manager = self._attach_model(AxiLiteMaster, AxiLiteBus, "s_axil")
        write, read = self._lite_manager.write_if, self._lite_manager.read_if
        self._models: list[Any] = [write, read]
        self._sources: list[Any] = [write.aw_channel, write.w_channel, read.ar_channel]
        self._sinks: list[Any] = [write.b_channel, read.r_channel]
        self._models += self._sources + self._sinks
        aw, w, ar = (self._add_monitor(f"s_axil_{channel}") for channel in ("aw", "w", "ar"))

        self._add_monitor(
            "s_axil_b", ["resp"], answers=[aw, w], on_beat=partial(self._check_response, "write")
        )
        self._add_monitor(
            "s_axil_r",
            ["resp", "data"],
            answers=[ar],
            on_beat=partial(self._check_response, "read"),
        )

    @property
    def cycle(self) -> int:
        """The number of clock cycles since the simulation began."""
        return int(get_sim_time("ns")) // PERIOD_NS

    def _attach_model(
        self, model_class: type, bus_class: Any, prefix: str, **options: object
    ) -> Any:
        """Return an instance of the cocotbext-axi `model_class` on the ports of `prefix`."""
        try:
            return model_class(bus_class.from_prefix(self.dut, prefix), self.dut.aclk, **options)
        except AttributeError as error:
            raise CheckError(f"the core lacks a port of {prefix}: {error}") from None

    def _record_violation(self, message: str) -> None:
        """Record an AXI violation, which the pending or next blocking call raises."""
        self._violation = self._violation or message
        self._violation_event.set()
        for model in self._models:  # otherwise the bus models would raise exceptions on an X
            model.assert_reset(True)

    def _add_monitor(self, channel: str, fields: Sequence[str] = (), **options: Any) -> Monitor:
        """Start a `Monitor` on `channel`, and pass it `options`."""
        return Monitor(
            self.dut, channel, fields, fail=self._record_violation, hits=self.hits, **options
        )

    def _check_response(self, access: str, response: int, _: int = 0) -> None:
        """Check the `response` code of a register read or write, and count its points."""
        if response not in (AxiResp.OKAY, AxiResp.SLVERR, AxiResp.DECERR):
            self._record_violation(f"a register {access} got EXOKAY, which AXI4-Lite does not have")
        self.hits[f"register {access} {'refused' if response else 'done'}"] += 1
        other_valid = self.dut.s_axil_arvalid if access == "write" else self.dut.s_axil_awvalid
        self.hits["register read and write at once"] += other_valid.value == 1

    def get_functional_points(self) -> list[str]:
        """Return the functional points that the scenarios should hit on these ports."""
        return [
            *(
                f"register {access} {result}"
                for access in ("read", "write")
                for result in ("done", "refused")
            ),
            "register read and write at once",
            *(f"s_axil_{channel} waits for ready" for channel in "br"),
            *(f"reset while s_axil_{channel} waits" for channel in "br"),
        ]

    async def _run_with_timeout(
        self, operation: Coroutine[Any, Any, Result], timeout_cycles: int, timeout_message: str
    ) -> Result:
        """Run `operation` and return its result.

        Args:
            operation: The coroutine to run.
            timeout_cycles: The time limit, excluding cycles in which the bench stalls the core.
            timeout_message: The text of the `HangError`.

        Raises:
            CheckError: A monitor has reported an AXI violation.
            HangError: The time limit expired.
        """
        task = cocotb.start_soon(operation)
        remaining_cycles, previous_stalled_cycles = timeout_cycles, self._stalled_cycles
        while remaining_cycles > 0 and not task.done() and self._violation is None:
            await First(
                task.complete,
                self._violation_event.wait(),
                Timer(remaining_cycles * PERIOD_NS, "ns"),
            )
            # Each extension is shorter than the last, so that a hung core still times out.
            remaining_cycles = min(
                remaining_cycles - 1, self._stalled_cycles - previous_stalled_cycles
            )
            previous_stalled_cycles = self._stalled_cycles
            remaining_cycles = remaining_cycles * 9 // 10
        if self._violation is None and task.done():
            return task.result()
        task.cancel()
        if self._violation is not None:
            raise CheckError(f"AXI violation: {self._violation}")
        raise HangError(f"the core hung: {timeout_message}")

    async def _stall_randomly(self, port: Any, rng: random.Random, max_cycles: int) -> None:
        """Pause and resume `port` at random, for up to `max_cycles` cycles at a time."""
        await FallingEdge(self.dut.aclk)
        while True:
            # Most pauses are short. A few are long enough to fill the whole pipeline.
            port.pause = not port.pause
            cycles = rng.randint(1, max_cycles if rng.random() < 0.03 else 3)
            self._stalled_cycles += cycles * port.pause
            await Timer(cycles * PERIOD_NS, "ns")

    @resume
    async def set_stalls(
        self, seed: int, *, idles: bool, back_pressure: bool, max_cycles: int
    ) -> None:
        """Replace the random stall patterns of all ports.

        Args:
            seed: Random seed for the patterns.
            idles: Whether the bench's sources insert idle cycles.
            back_pressure: Whether the bench's sinks deassert READY.
            max_cycles: Maximum duration of one stall.
        """
        for task in self._stall_tasks:
            task.cancel()
        for port in self._sources + self._sinks:
            port.pause = False
        ports = self._sources * idles + self._sinks * back_pressure
        self._stall_tasks = [
            cocotb.start_soon(
                self._stall_randomly(port, random.Random(f"{seed} {index}"), max_cycles)
            )
            for index, port in enumerate(ports)
        ]

    async def _assert_ready_after_valid(self, sink: Any) -> None:
        """Assert the READY of `sink` only while its VALID is high."""
        valid = sink.bus.tvalid if hasattr(sink.bus, "tvalid") else sink.valid
        while True:
            sink.pause = valid.value != 1
            self._stalled_cycles += valid.value == 1
            await FallingEdge(self.dut.aclk)

    @resume
    async def wait_for_valid(self) -> None:
        """Assert READY only after VALID, until the next `set_stalls`. Stalls must be off."""
        self._stall_tasks += [
            cocotb.start_soon(self._assert_ready_after_valid(sink)) for sink in self._sinks
        ]

    @resume
    async def reset(self) -> None:
        """Reset the core for one cycle, and discard all transfers that the bench has queued."""
        await FallingEdge(self.dut.aclk)
        for model in self._models:
            model.assert_reset(True)
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 0
        self.last_written_values = {}
        await RisingEdge(self.dut.aclk)
        self.dut.aresetn.value = 1
        await RisingEdge(self.dut.aclk)
        for port in self._sources + self._sinks:
            port.clear()
        for model in self._models:
            model.assert_reset(False)

    @resume
    async def wait(self, cycles: int) -> None:
        """Advance the simulation by `cycles` clock cycles."""

        async def wait_cycles() -> None:
            await ClockCycles(self.dut.aclk, cycles)

        await self._run_with_timeout(wait_cycles(), cycles + 2, "the clock stopped")

    async def _read(self, address: int) -> int:
        """Return the word at `address`, or -1 on an error response."""
        result = await self._lite_manager.read(address, 4)
        # The result is `None` if a violation aborted the access.
        if result is None or result.resp != AxiResp.OKAY:
            return -1
        return int.from_bytes(result.data, "little")

    async def _write(self, address: int, data: bytes) -> bool:
        """Write `data` at `address`, and return whether the response was OKAY."""
        result = await self._lite_manager.write(address, data)
        return result is not None and result.resp == AxiResp.OKAY

    @resume
    async def read(self, address: int) -> int:
        """Return the register at byte `address`. An error response raises `BusError`."""
        timeout_message = f"no response to a read of {address:#04x}"
        value = await self._run_with_timeout(
            self._read(address), _REGISTER_TIMEOUT_CYCLES, timeout_message
        )
        if value < 0:
            raise BusError("read", address)
        return value

    @resume
    async def write(self, address: int, value: int) -> None:
        """Write the 32-bit `value` at byte `address`. An error response raises `BusError`."""
        operation = self._write(address, value.to_bytes(4, "little"))
        if not await self._run_with_timeout(
            operation, _REGISTER_TIMEOUT_CYCLES, f"no response to a write of {address:#04x}"
        ):
            raise BusError("write", address)
        self.last_written_values[address] = value

    @resume
    async def abandon_access(self, address: int, *, write: bool, cycles: int) -> None:
        """Start an access with its response stalled, and return after `cycles` cycles.

        The caller must then reset the core.
        """
        writer, reader = self._lite_manager.write_if, self._lite_manager.read_if
        writer.b_channel.pause = reader.r_channel.pause = True
        if write:
            writer.aw_channel.send_nowait(writer.aw_channel._transaction_obj(awaddr=address))
            writer.w_channel.send_nowait(writer.w_channel._transaction_obj(wdata=1, wstrb=0xF))
        else:
            reader.ar_channel.send_nowait(reader.ar_channel._transaction_obj(araddr=address))
        await ClockCycles(self.dut.aclk, cycles)

    @resume
    async def clear_violation(self) -> None:
        """Clear a recorded violation, so that the bench can continue after a reset."""
        self._violation = None
        self._violation_event.clear()

    @resume
    async def write_bytes(self, address: int, value: int, strobes: int) -> bool:
        """Write `value` at `address` with the byte `strobes`, and return whether it got OKAY."""
        writer = self._lite_manager.write_if

        async def write_with_strobes() -> bool:
            await writer.aw_channel.send(writer.aw_channel._transaction_obj(awaddr=address))
            await writer.w_channel.send(
                writer.w_channel._transaction_obj(wdata=value, wstrb=strobes)
            )
            return int((await writer.b_channel.recv()).bresp) == AxiResp.OKAY

        return await self._run_with_timeout(
            write_with_strobes(), _REGISTER_TIMEOUT_CYCLES, "no response to a partial write"
        )

    @resume
    async def access_concurrently(
        self, writes: Sequence[tuple[int, int]], reads: Sequence[int]
    ) -> list[int]:
        """Issue `writes` and `reads` together, so that they are in flight at the same time.

        Args:
            writes: (address, value) pairs.
            reads: Addresses.

        Returns:
            The value of each read, or -1 for an error response.
        """

        async def run_accesses() -> list[int]:
            data = [(address, value.to_bytes(4, "little")) for address, value in writes]
            writers = [cocotb.start_soon(self._write(*write)) for write in data]
            readers = [cocotb.start_soon(self._read(address)) for address in reads]
            for writer in writers:
                await writer
            return [await reader for reader in readers]

        return await self._run_with_timeout(
            run_accesses(), _REGISTER_TIMEOUT_CYCLES, "overlapping accesses never ended"
        )
