"""Selecting the best class, and forming the beats of an output packet."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.answers import Flag
from ...host.packets import FLAG_BITS
from ...host.storage import count_index_bits
from ..block import Block, Stream, create_mux, create_stream_signature, create_wire, is_transfer
from ..lib.comparator import ComparatorTree
from .beats import encode_flag
from .scorer import create_scores_signature


def get_result_fields(*, class_count: int, score_bits: int) -> dict[str, int]:
    """Return the fields of an output beat with their minimum widths."""
    return {
        "index": count_index_bits(class_count),
        "score": score_bits,
        "flags": FLAG_BITS,
        "last": 1,
    }


class Selector(Block):
    """Select the class with the highest score, and among equals the lowest.

    The result is a beat with `last`. With `all_scores`, a beat for each class comes before it.
    Takes 1 group per cycle, or 1 class per cycle with `all_scores`, and one query at a time.
    """

    i: Stream
    o: Stream
    all_scores: Signal

    def __init__(self, *, class_count: int, lanes: int, score_bits: int) -> None:
        self.class_count, self.lanes, self.score_bits = class_count, lanes, score_bits
        super().__init__(
            {
                "i": In(create_scores_signature(lanes=lanes, score_bits=score_bits)),
                "o": Out(
                    create_stream_signature(
                        **get_result_fields(class_count=class_count, score_bits=score_bits)
                    )
                ),
                "all_scores": In(1),
            }
        )

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        m.submodules.tree = tree = ComparatorTree(lanes=self.lanes, score_bits=self.score_bits)
        # Lanes past the last class score 0, and so lose even a tie.
        last_group_size = (self.class_count - 1) % self.lanes + 1
        for lane, score in enumerate(i.scores):
            masked_score = score if lane < last_group_size else Mux(i.last, 0, score)
            m.d.comb += tree.i.scores[lane].eq(masked_score)
        saturated_lanes = Mux(i.last, i.saturated[:last_group_size], i.saturated)
        saturated = create_wire(m, "saturated", saturated_lanes.any())

        finishing = Signal()  # the last group is in the tree, or the result is waiting
        finished = Signal()
        scores_sent = Signal()
        emit_score = create_wire(
            m, "emit_score", i.valid & ~finishing & self.all_scores & ~scores_sent
        )
        m.d.comb += [i.ready.eq(~finishing & (scores_sent | ~self.all_scores)), tree.o.ready.eq(1)]
        m.d.comb += [tree.i.valid.eq(is_transfer(i)), tree.i.last.eq(i.last)]

        lane = Signal(count_index_bits(self.lanes))
        index = Signal.like(o.index)
        with m.If(emit_score & o.ready):
            m.d.sync += [lane.eq(lane + 1), index.eq(index + 1)]
            with m.If((lane == self.lanes - 1) | (index == self.class_count - 1)):
                m.d.sync += [lane.eq(0), scores_sent.eq(1)]

        flags = Signal(FLAG_BITS)
        with m.If(is_transfer(i)):
            m.d.sync += [scores_sent.eq(0), finishing.eq(i.last)]
            m.d.sync += flags.eq(flags | i.flags | encode_flag(Flag.SCORE_SATURATED, saturated))

        group_base = Signal.like(o.index)
        best_index = Signal.like(o.index)
        best_score = Signal(self.score_bits)
        with m.If(tree.o.valid):
            m.d.sync += [group_base.eq(group_base + self.lanes), finished.eq(tree.o.last)]
            with m.If(tree.o.score > best_score):
                m.d.sync += [best_index.eq(group_base + tree.o.lane), best_score.eq(tree.o.score)]
        with m.If(finished & o.ready):
            state = (finishing, finished, index, flags, group_base, best_index, best_score)
            m.d.sync += [signal.eq(0) for signal in state]

        lane_score = create_mux(m, "lane_score", lane, list(i.scores))
        m.d.comb += [o.valid.eq(emit_score | finished), o.last.eq(finished)]
        m.d.comb += o.index.eq(Mux(finished, best_index, index))
        m.d.comb += o.score.eq(Mux(finished, best_score, lane_score))
        m.d.comb += o.flags.eq(
            Mux(finished, flags | encode_flag(Flag.NO_MATCH, best_score == 0), 0)
        )
