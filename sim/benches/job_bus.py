"""The memory and interrupt of a job engine, with cocotbext-axi's RAM on each DMA channel."""

import random
from collections.abc import Sequence
from functools import partial

import cocotb
from cocotb.handle import HierarchyObject
from cocotb.task import resume
from cocotb.triggers import ClockCycles, RisingEdge, Timer
from cocotb.types import Logic
from cocotbext.axi import AxiBurstType, AxiBus, AxiRam
from cocotbext.axi.sparse_memory import SparseMemory
from cocotbext.axi.stream import StreamSink, StreamSource

from .bus import PERIOD_NS, Bus

_PAGE_BYTES = 4096
_BLOCKING_STEP_CYCLES = 50
_MEMORY_BYTES = 1 << 32
_BURST_FIELDS = ("addr", "len", "size", "burst", "id", "cache", "prot")


class JobBus(Bus):
    """A `JobTransport` for cocotb, which also checks every burst and address.

    Attributes:
        readable: The address ranges that the core may read. Any other read is a violation.
        writable: The address ranges that the core may write. Any other write is a violation.
        failing_reads: The addresses at which a read gets SLVERR.
        failing_writes: The addresses at which a write gets SLVERR.
        latency_rng: If set, it selects 2% of reads for a random delay of up to 60 cycles.
    """

    def __init__(self, dut: HierarchyObject, channels: Sequence[str]) -> None:
        super().__init__(dut)
        self.readable: list[range] = []
        self.writable: list[range] = []
        self.failing_reads = self.failing_writes = range(0)
        self.latency_rng: random.Random | None = None
        self.read_delays: dict[int, int] = {}
        """By address, the number of cycles by which to delay its next read."""
        self._channels = channels
        self._ports: dict[str, StreamSource | StreamSink] = {}
        self._memory = SparseMemory(_MEMORY_BYTES)
        for prefix in channels:
            ram = self._attach_model(AxiRam, AxiBus, prefix, mem=self._memory)
            reader, writer = ram.read_if, ram.write_if
            reader._read, writer._write = self._serve_read, self._serve_write
            reader.ar_channel.queue_occupancy_limit = 16  # so that several bursts are in flight
            sources = [reader.r_channel, writer.b_channel]
            sinks = [reader.ar_channel, writer.aw_channel, writer.w_channel]
            self._sources += sources
            self._sinks += sinks
            names = (f"{prefix}_{name}" for name in ("r", "b", "ar", "aw", "w"))
            self._ports |= zip(names, sources + sinks, strict=True)
            self._models += [reader, writer, *sources, *sinks]
            check = partial(self._check_burst, reader.byte_lanes)
            self._add_monitor(f"{prefix}_ar", _BURST_FIELDS, on_beat=check)
            self._add_monitor(f"{prefix}_aw", _BURST_FIELDS, on_beat=check)
            self._add_monitor(f"{prefix}_w", ["data", "strb", "last"])

    def get_functional_points(self) -> list[str]:
        channels = [f"{prefix}_{name}" for prefix in self._channels for name in ("ar", "aw", "w")]
        return [
            *super().get_functional_points(),
            *(f"{channel} waits for ready" for channel in channels),
            "burst of one beat",
            "burst of several beats",
            "burst up to a 4 KiB boundary",
            "slow memory",
        ]

    def _check_burst(
        self, lanes: int, address: int, length: int, size: int, *other_fields: int
    ) -> None:
        end, burst = address % _PAGE_BYTES + (length + 1 << size), other_fields[0]
        if end > _PAGE_BYTES:
            self._record_violation(f"a burst of {length + 1} beats from {address:#x} crosses 4 KiB")
        elif 1 << size > lanes or burst not in tuple(AxiBurstType):
            self._record_violation(
                f"a burst has size {size} and type {burst}, on a bus of {lanes} bytes"
            )
        self.hits["burst of several beats" if length else "burst of one beat"] += 1
        self.hits["burst up to a 4 KiB boundary"] += end == _PAGE_BYTES

    def _check_access(self, verb: str, address: int, size: int, allowed: list[range]) -> None:
        if not any(
            address in address_range and address + size - 1 in address_range
            for address_range in allowed
        ):
            self._record_violation(
                f"the core {verb} {size} bytes at {address:#x}, outside its buffers"
            )

    async def _serve_read(self, address: int, length: int) -> bytes:
        self._check_access("read", address, length, self.readable)
        if self.latency_rng and self.latency_rng.random() < 0.02:
            cycles = self.latency_rng.randint(1, 60)
            self._stalled_cycles += cycles
            self.hits["slow memory"] += 1
            await ClockCycles(self.dut.aclk, cycles)
        if cycles := self.read_delays.pop(address, 0):
            self._stalled_cycles += cycles
            await ClockCycles(self.dut.aclk, cycles)
        if address in self.failing_reads:
            raise OSError("a failing read")
        return self._memory.read(address, length)

    async def _serve_write(self, address: int, data: bytes) -> None:
        self._check_access("wrote", address, len(data), self.writable)
        if address in self.failing_writes:
            raise OSError("a failing write")
        self._memory.write(address, data)

    @property
    @resume
    async def irq(self) -> Logic:
        """The level of the interrupt line."""
        return self.dut.irq.value

    @resume
    async def block_channel(self, channel: str, cycles: int) -> None:
        """Pause `channel`, such as `m_axi_inputs_w`, for `cycles`, and return immediately.

        Random stalls must be disabled.
        """

        async def pause_channel() -> None:
            self._ports[channel].pause = True
            for elapsed in range(0, cycles, _BLOCKING_STEP_CYCLES):
                self._stalled_cycles += _BLOCKING_STEP_CYCLES
                await Timer(min(_BLOCKING_STEP_CYCLES, cycles - elapsed) * PERIOD_NS, "ns")
            self._ports[channel].pause = False

        self._stall_tasks.append(cocotb.start_soon(pause_channel()))

    def store(self, address: int, content: bytes) -> None:
        """Write `content` to memory at `address`, in no simulated time."""
        self._memory.write(address, content)

    def load(self, address: int, size: int) -> bytes:
        """Read `size` bytes of memory from `address`, in no simulated time."""
        return bytes(self._memory.read(address, size))

    @resume
    async def wait_for_interrupt(self, cycle_limit: int) -> None:
        """Wait until `irq` is high, and raise `CheckError` after `cycle_limit` cycles."""

        async def wait_for_irq() -> None:
            if self.dut.irq.value != 1:
                await RisingEdge(self.dut.irq)

        await self._run_with_timeout(wait_for_irq(), cycle_limit, "the interrupt never came")
