"""The similarity of a query to each class."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.answers import Flag
from ...host.packets import FLAG_BITS
from ..block import Block, Stream, copy_fields, create_stream_signature, create_wire, is_transfer
from ..lib.pipeline import Pipeline
from ..popcount import PopcountAccumulator
from .beats import SEARCH_FIELDS, has_flag
from .match_array import create_matches_signature


def create_scores_signature(*, lanes: int, score_bits: int) -> wiring.Signature:
    """Return the signature of one group of class scores. `last` marks a query's last group."""
    return create_stream_signature(
        scores=Out(score_bits).array(lanes), saturated=lanes, last=1, flags=FLAG_BITS
    )


class Scorer(Block):
    """Count the matches over a sweep, in a counter per lane.

    A counter has `score_bits` bits and stops at its largest value, which sets the lane's bit of
    `saturated`. A sample with any of `zero_score_flags` scores 0.
    1 beat per cycle in, and 1 beat out per sweep.
    """

    i: Stream
    o: Stream

    def __init__(
        self, *, width: int, lanes: int, score_bits: int, zero_score_flags: Flag = Flag.TOO_SHORT
    ) -> None:
        self.width, self.score_bits = width, score_bits
        self.zero_score_flags = zero_score_flags
        super().__init__(
            {
                "i": In(create_matches_signature(width=width, lanes=lanes)),
                "o": Out(create_scores_signature(lanes=lanes, score_bits=score_bits)),
            }
        )

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        stages = Pipeline(depth=PopcountAccumulator.latency_for(self.width), fields=SEARCH_FIELDS)
        m.submodules.stages = stages
        m.d.comb += [
            *copy_fields(stages.i, i, ["valid", *SEARCH_FIELDS]),
            i.ready.eq(stages.i.ready),
        ]
        m.d.comb += copy_fields(o, stages.o, ("last", "flags"))
        m.d.comb += o.valid.eq(stages.o.valid & stages.o.close)
        m.d.comb += stages.o.ready.eq(o.ready | ~stages.o.close)

        first = Signal(init=1)
        with m.If(is_transfer(i)):
            m.d.sync += first.eq(i.close)
        empty = create_wire(m, "empty", has_flag(o.flags, self.zero_score_flags))
        for lane, matches in enumerate(i.matches):
            counter = PopcountAccumulator(width=self.width, total_bits=self.score_bits)
            m.submodules[f"lane{lane}"] = counter
            m.d.comb += [counter.bits.eq(matches), counter.first.eq(first)]
            m.d.comb += [
                counter.load.eq(stages.load),
                o.scores[lane].eq(Mux(empty, 0, counter.total)),
            ]
            m.d.comb += o.saturated[lane].eq(counter.saturated)
