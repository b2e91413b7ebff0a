"""Bundling: a counter for every bit of the vector."""

import functools
import operator

from amaranth.hdl import Module, Mux, Signal, Value, ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.packets import FLAG_BITS
from ..block import (
    Block,
    Stream,
    create_stream_signature,
    create_wire,
    increment_index,
    is_transfer,
    register_fields,
)
from ..gated import GatedRegister, choose_clock_gating
from ..memory import Memory
from .beats import ENCODING_FIELDS


def create_counts_signature(*, width: int, count_bits: int) -> wiring.Signature:
    """Return the signature of one slice of a sample's counts, as `count_bits` bit planes.

    The source repeats sweeps, ending each with `close`, until the sink raises `done` while it
    accepts a beat with `close`. Before the first sweep, `counted` pulses once for each term.
    """
    planes = Out(width).array(count_bits)
    return create_stream_signature(planes=planes, close=1, flags=FLAG_BITS, counted=1, done=In(1))


def compare_with_threshold(m: Module, planes: list[Value], threshold: Value) -> Signal:
    """Return a vector with a 1 for each count in `planes` that exceeds `threshold`."""
    exceeds = Mux(threshold[0], 0, planes[0])
    for k, plane in enumerate(planes[1:], 1):
        lower = create_wire(m, f"exceeds{k - 1}", exceeds)
        exceeds = Mux(threshold[k], lower & plane, lower | plane)
    return create_wire(m, "exceeds", exceeds)


_TIER_AREA_COST = 0.05  # in the units of the clock energy that it is added to


@functools.cache
def _partition_planes(plane_count: int, rate: float) -> tuple[float, tuple[int, ...]]:
    """Split bit planes into the tiers of shared clock gates that use the least clock energy.

    Args:
        plane_count: The number of bit planes.
        rate: The probability that a bit of the lowest plane changes. It halves with each plane.

    Returns:
        The cost, and the number of planes in each tier from the lowest.
    """
    options: list[tuple[float, tuple[int, ...]]] = [
        (choose_clock_gating(plane_count, rate)[0], (plane_count,))
    ]
    for size in range(1, plane_count):
        cost, upper_sizes = _partition_planes(plane_count - size, rate / 2**size)
        options.append(
            (choose_clock_gating(size, rate)[0] + cost + _TIER_AREA_COST, (size, *upper_sizes))
        )
    return min(options)


class Accumulator(Block):
    """Sum the term vectors of a sample. With `saturate`, counters stop at their largest value.

    One slice of counters is in registers, of which only those that change are clocked. If there are
    more slices, the others are in one RAM per bit plane, and changing slice takes 3 cycles.
    Otherwise 1 beat per cycle, in and out. `density` is the expected fraction of ones in a vector.
    """

    i: Stream
    o: Stream

    def __init__(
        self, *, width: int, slices: int, count_bits: int, density: float, saturate: bool
    ) -> None:
        self.width, self.slices, self.density, self.saturate = width, slices, density, saturate
        super().__init__(
            {
                "i": In(create_stream_signature(vector=width, **ENCODING_FIELDS)),
                "o": Out(create_counts_signature(width=width, count_bits=count_bits)),
            }
        )

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        tiers: dict[int, GatedRegister] = {}
        planes: list[Signal] = []
        for size in _partition_planes(len(o.planes), self.density)[1]:
            low_plane = len(planes)
            tier = GatedRegister(width=self.width, planes=size, rate=self.density / 2**low_plane)
            m.submodules[f"from_plane{low_plane}"] = tiers[low_plane] = tier
            planes += tier.q

        add = create_wire(m, "add", is_transfer(i) & i.count)
        carries = [i.vector]
        if self.saturate:
            full = create_wire(m, "full", functools.reduce(operator.and_, planes))
            carries = [create_wire(m, "carry0", i.vector & ~full)]
        for k, plane in enumerate(planes[:-1], 1):
            carries.append(create_wire(m, f"carry{k}", carries[-1] & plane))
        register_fields(m, o, is_transfer(i) & i.last, flags=i.flags)

        initialize = Signal()
        build = self._build_unfolded if self.slices == 1 else self._build_folded
        initial_planes = build(m, planes, add, initialize)
        next_planes = [
            Mux(initialize, initial, plane ^ carry)
            for initial, plane, carry in zip(initial_planes, planes, carries, strict=True)
        ]
        for low_plane, tier in tiers.items():
            inputs = next_planes[low_plane:][: len(tier.q)]
            m.d.comb += tier.assign_inputs(
                inputs, load=add | initialize, load_all=initialize, change_mask=carries[low_plane]
            )

    def _build_unfolded(
        self, m: Module, planes: list[Signal], add: Value, initialize: Signal
    ) -> list[ValueLike]:
        """Build the control for a single slice, and return the initial value of each plane."""
        i, o = self.i, self.o
        m.d.comb += [port.eq(plane) for port, plane in zip(o.planes, planes, strict=True)]
        m.d.comb += [o.close.eq(1), o.counted.eq(add)]
        with m.FSM():
            with m.State("CLEAR"):
                m.d.comb += initialize.eq(1)
                m.next = "COUNT"
            with m.State("COUNT"):
                m.d.comb += i.ready.eq(1)
                with m.If(i.valid & i.last):
                    m.next = "OUTPUT"
            with m.State("OUTPUT"):
                m.d.comb += o.valid.eq(1)
                with m.If(o.ready & o.done):
                    m.next = "CLEAR"
        return [0] * len(planes)

    def _build_folded(
        self, m: Module, planes: list[Signal], add: Value, initialize: Signal
    ) -> list[ValueLike]:
        """Build the counter RAMs and their control, and return the initial value of each plane."""
        i, o = self.i, self.o
        slice_index = Signal(range(self.slices))
        next_slice = create_wire(
            m, "next_slice", increment_index(slice_index, self.slices)[: len(slice_index)]
        )
        address = Signal.like(slice_index)
        enable = Signal()
        write = Signal()
        ram_valid = Signal()  # the RAM holds this sample's counts; replaces a clear
        sample_ended = Signal()
        rams = [Memory(role="count", width=self.width, depth=self.slices) for _ in planes]
        for k, ram in enumerate(rams):
            m.submodules[f"ram{k}"] = ram
            m.d.comb += [ram.en.eq(enable), ram.we.eq(write), ram.addr.eq(address)]
            m.d.comb += [ram.wdata.eq(planes[k]), o.planes[k].eq(ram.rdata)]
        m.d.comb += [address.eq(slice_index), o.close.eq(slice_index == self.slices - 1)]
        m.d.comb += o.counted.eq(add & (slice_index == 0))

        with m.FSM():
            with m.State("LOAD"):
                m.d.comb += initialize.eq(1)
                m.next = "COUNT"
            with m.State("COUNT"):
                m.d.comb += i.ready.eq(1)
                with m.If(i.valid & i.close):
                    m.d.sync += sample_ended.eq(i.last)
                    m.next = "STORE"
            with m.State("STORE"):
                m.d.comb += [enable.eq(1), write.eq(1)]
                m.d.sync += [slice_index.eq(next_slice), ram_valid.eq(ram_valid | o.close)]
                m.next = "FETCH"
            with m.State("FETCH"):
                m.d.comb += enable.eq(ram_valid)
                m.next = "LOAD"
                with m.If(sample_ended):
                    m.next = "OUTPUT"
            with m.State("OUTPUT"):
                m.d.comb += [o.valid.eq(1), address.eq(next_slice), enable.eq(o.ready & ~o.done)]
                with m.If(o.ready):
                    m.d.sync += slice_index.eq(next_slice)
                    with m.If(o.done):
                        m.d.sync += ram_valid.eq(0)
                        m.next = "LOAD"
        return [Mux(ram_valid, ram.rdata, 0) for ram in rams]
