"""Packing input beats into groups of consecutive symbols."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.indexed.config import IndexedConfig
from ...golden.indexed.interleaving import GROUP_BITS, GROUP_LENGTH
from ..block import (
    Block,
    Stream,
    create_data_register,
    create_register,
    create_stream_signature,
    create_wire,
)
from ..lib.trees import create_or_tree
from .intake import create_beat_stream


def create_group_stream(config: IndexedConfig) -> wiring.Signature:
    """Return the signature of a stream of a sample's consecutive codes, each with a `keep` bit.

    Only a `last` group can have fewer than `GROUP_LENGTH` codes, and it may have none. `truncated`
    is high if the sample was cut at `max_length`.
    """
    return create_stream_signature(
        codes=config.buffer_width, keep=GROUP_LENGTH, last=1, truncated=1
    )


class SymbolPacker(Block):
    """Pack the first `max_length` kept codes of each sample into groups, and drop the rest.

    A beat takes 1 cycle if it is full or ends its sample with no gap in `keep`, and all earlier
    beats were full. Otherwise it takes up to 1 cycle per symbol. `pause` stalls the input.
    Latency 2 cycles.
    """

    i: Stream
    o: Stream
    max_length: Signal
    pause: Signal
    busy: Signal

    def __init__(self, config: IndexedConfig) -> None:
        self.config = config
        super().__init__(
            {
                "i": In(create_beat_stream(config)),
                "o": Out(create_group_stream(config)),
                "max_length": In(config.effective_max_length.bit_length()),
                "pause": In(1),
                "busy": Out(1),
            }
        )

    def _build_length_limit(self, m: Module, group_end: Signal, sample_end: Signal) -> Signal:
        """Count the groups of a sample, and return the lanes of this one within `max_length`."""
        full_groups, remainder = self.max_length[GROUP_BITS:], self.max_length[:GROUP_BITS]
        group_index = Signal(max(1, len(full_groups)))
        with m.If(group_end):
            m.d.sync += group_index.eq(Mux(sample_end, 0, group_index + 1))
        at_limit = create_wire(
            m, "at_limit", group_index == (full_groups if len(full_groups) else 0)
        )
        lanes = (~at_limit | (remainder > lane) for lane in range(GROUP_LENGTH))
        return create_wire(m, "within_limit", Cat(lanes))

    def build(self, m: Module) -> None:
        i, o, beat, code_bits = self.i, self.o, self.config.beat, self.config.code_bits
        beat_valid = Signal()
        started = Signal()  # a sample has begun, and its last group is not yet complete
        truncating = Signal()  # the group at `max_length` waits for the end of its sample
        fill_count = Signal(GROUP_BITS)  # the number of codes in the incomplete group

        has_gap = create_wire(m, "has_gap", (i.keep >> 1 & ~i.keep).any())
        is_dense = create_data_register(
            "is_dense", 1
        )  # `pending` is the whole beat, and has no gap
        beat_codes = create_register(m, "beat_codes", i.codes, i.ready & i.valid)
        beat_last = create_register(m, "beat_last", i.last, i.ready)
        pending = create_data_register("pending", beat)  # the lanes that are not yet packed
        remaining_lanes = create_wire(
            m, "remaining_lanes", Cat(pending[k] & pending[:k].any() for k in range(beat))
        )
        any_pending = create_wire(m, "any_pending", pending.any())
        whole_beat = create_wire(m, "whole_beat", is_dense & (fill_count & beat - 1 == 0))
        beat_done = create_wire(m, "beat_done", whole_beat | truncating | ~remaining_lanes.any())
        step = create_wire(m, "step", beat_valid & ~self.pause & (o.ready | ~o.valid))
        m.d.comb += i.ready.eq(~beat_valid | (step & beat_done))
        with m.If(i.ready):
            m.d.sync += beat_valid.eq(i.valid)
        with m.If(step | ~beat_valid):
            m.d.sync += pending.eq(Mux(i.ready, i.keep, remaining_lanes))
            m.d.sync += is_dense.eq(i.ready & ~has_gap & (i.keep[-1] | i.last))

        # On the slow path, every lane is offered the lowest pending code.
        codes = [beat_codes.word_select(k, code_bits) for k in range(beat)]
        selected_lane = create_wire(
            m, "selected_lane", Mux(whole_beat, 0, pending & ~remaining_lanes)
        )
        selected = [Mux(selected_lane[k], code, 0) for k, code in enumerate(codes)]
        single_code = create_or_tree(m, "single_code", selected)
        packing = create_wire(m, "packing", step & ~truncating)
        lane_occupied: list[Value] = []
        for lane in range(GROUP_LENGTH):
            is_free = create_wire(
                m, f"is_free{lane}", fill_count <= lane if lane < GROUP_LENGTH - 1 else Const(1)
            )
            code = Mux(whole_beat, codes[lane % beat], single_code)
            stored_code = create_register(m, f"code{lane}", code, packing & is_free)
            m.d.comb += o.codes.word_select(lane, code_bits).eq(stored_code)
            from_beat = (fill_count == lane - lane % beat) & pending[lane % beat]
            lane_occupied.append(
                ~is_free | Mux(whole_beat, from_beat, (fill_count == lane) & any_pending)
            )
        occupied = create_wire(m, "occupied", Cat(lane_occupied))

        group_end = Signal()
        sample_end = create_wire(m, "sample_end", beat_done & beat_last)
        within_limit = self._build_length_limit(m, group_end, sample_end)
        exceeds_limit = create_wire(
            m, "exceeds_limit", truncating | (occupied & ~within_limit).any()
        )
        is_full = create_wire(m, "is_full", occupied[-1] & within_limit[-1] & ~truncating)
        m.d.comb += group_end.eq(step & (sample_end | is_full))
        m.d.comb += o.keep.eq(create_register(m, "keep", occupied & within_limit, packing))
        m.d.comb += o.last.eq(create_register(m, "last", sample_end, step))
        m.d.comb += o.truncated.eq(create_register(m, "truncated", exceeds_limit, step))
        m.d.sync += o.valid.eq(group_end | (o.valid & ~o.ready))
        with m.If(step):
            m.d.sync += [
                fill_count.eq(Mux(sample_end, 0, fill_count + Mux(whole_beat, beat, any_pending))),
                truncating.eq(exceeds_limit & ~sample_end),
                started.eq(~sample_end),
            ]
        m.d.comb += self.busy.eq(beat_valid | started | o.valid)
