"""Population counts: the number of ones in a vector."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from .block import Block, create_data_register, create_register, create_wire

LEVELS_PER_STAGE = 4
_WORD_BITS = 32


def _align_lane_count(lane_count: int) -> int:
    # Slices that start on a word boundary simulate several times faster. Synthesis removes the
    # adders that this leaves with constant inputs.
    return -(-lane_count // _WORD_BITS) * _WORD_BITS if lane_count > 2 * _WORD_BITS else lane_count


def _zero_extend(bits: Value, width: int) -> Value:
    return Cat(bits, Const(0, width - len(bits))) if len(bits) < width else bits


def compute_level_sizes(width: int) -> list[int]:
    """Return the number of partial sums before the first adder level and after each level."""
    sizes = [_align_lane_count(-(-width // 2))]
    while True:
        while sizes[-1] > 1:
            sizes.append(_align_lane_count(-(-sizes[-1] // 2)))
        if sum(sizes) >= width:
            return sizes
        sizes = [_align_lane_count(sizes[0] + 1)]


class Popcount(Block):
    """Count the ones in `bits`, with about one full adder per bit.

    Partial sums are stored as bit planes. Each level adds the upper half of the partial sums to the
    lower half, and takes its carry inputs from bits that have not been counted yet. `load[k]`
    enables pipeline stage k. Latency `len(load)` cycles; 1 vector per cycle.

    Args:
        width: The width of `bits`.
    """

    bits: Signal
    load: Signal
    count: Signal

    def __init__(self, *, width: int) -> None:
        self.width = width
        self.latency = self.latency_for(width)
        super().__init__(
            {"bits": In(width), "load": In(self.latency), "count": Out(width.bit_length())}
        )

    @staticmethod
    def latency_for(width: int) -> int:
        """Return the number of pipeline stages for an input of `width` bits."""
        return max(1, -(-(len(compute_level_sizes(width)) - 1) // LEVELS_PER_STAGE))

    def build(self, m: Module) -> None:
        first_size, *sizes = compute_level_sizes(self.width)
        planes: list[Value] = [self.bits[:first_size]]
        uncounted_bits: Value = self.bits[first_size:]
        for level, size in enumerate(sizes):
            if level and level % LEVELS_PER_STAGE == 0:
                stage = level // LEVELS_PER_STAGE - 1
                load = self.load[stage]
                planes = [
                    create_register(m, f"s{stage}_plane{k}", plane, load)
                    for k, plane in enumerate(planes)
                ]
                uncounted_bits = (
                    create_register(m, f"s{stage}_uncounted", uncounted_bits, load)
                    if len(uncounted_bits)
                    else uncounted_bits
                )
            carry, uncounted_bits = _zero_extend(uncounted_bits[:size], size), uncounted_bits[size:]
            sums: list[Value] = []
            for weight, plane in enumerate(planes):
                low, high = plane[:size], _zero_extend(plane[size:], size)
                half_sum = create_wire(m, f"l{level}_half_sum{weight}", low ^ high)
                sums.append(create_wire(m, f"l{level}_sum{weight}", half_sum ^ carry))
                if weight + 1 < len(self.count):
                    carry = create_wire(
                        m, f"l{level}_carry{weight}", (low & high) | (half_sum & carry)
                    )
            planes = [*sums, carry][: len(self.count)]
        m.d.comb += self.count.eq(create_register(m, "count_q", Cat(planes), self.load[-1]))


class PopcountAccumulator(Block):
    """Count the ones in a vector that arrives in slices. `first` is high with the first slice.

    `total` has `total_bits` bits and saturates at its maximum; `saturated` is high if the exact
    count is greater. `load[k]` enables pipeline stage k. Latency `len(load)` cycles.
    """

    bits: Signal
    first: Signal
    load: Signal
    total: Signal
    saturated: Signal

    def __init__(self, *, width: int, total_bits: int) -> None:
        self.width = width
        super().__init__(
            {
                "bits": In(width),
                "first": In(1),
                "load": In(self.latency_for(width)),
                "total": Out(total_bits),
                "saturated": Out(1),
            }
        )

    @staticmethod
    def latency_for(width: int) -> int:
        """Return the number of pipeline stages for slices of `width` bits."""
        return Popcount.latency_for(width) + 1

    def build(self, m: Module) -> None:
        m.submodules.popcount = popcount = Popcount(width=self.width)
        m.d.comb += [popcount.bits.eq(self.bits), popcount.load.eq(self.load[:-1])]
        first = self.first
        for stage in range(popcount.latency):
            first = create_register(m, f"first{stage}", first, self.load[stage])

        total_bits = len(self.total)
        total, saturated = (
            create_data_register("total_q", total_bits),
            create_data_register("saturated_q", 1),
        )
        exact_total = create_wire(m, "exact_total", Mux(first, 0, total) + popcount.count)
        overflow = create_wire(m, "overflow", exact_total[total_bits:].any())
        with m.If(self.load[-1]):
            m.d.sync += total.eq(Mux(overflow, 2**total_bits - 1, exact_total[:total_bits]))
            m.d.sync += saturated.eq(Mux(first, 0, saturated) | overflow)
        m.d.comb += [self.total.eq(total), self.saturated.eq(saturated)]
