"""A pipelined tree that finds the maximum score."""

from amaranth.hdl import Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    copy_fields,
    create_register,
    create_stream_signature,
    create_wire,
)
from .pipeline import Pipeline


class ComparatorTree(Block):
    """Find the highest of `lanes` scores and its lane. A tie goes to the lowest lane.

    `last` passes through. Latency 1 cycle per `stride` levels of the tree; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, lanes: int, score_bits: int, stride: int = 2) -> None:
        self.stride = stride
        self.levels = (lanes - 1).bit_length()
        self.latency = max(1, -(-self.levels // stride))
        super().__init__(
            {
                "i": In(create_stream_signature(scores=Out(score_bits).array(lanes), last=1)),
                "o": Out(
                    create_stream_signature(score=score_bits, lane=count_index_bits(lanes), last=1)
                ),
            }
        )

    def build(self, m: Module) -> None:
        m.submodules.stages = stages = Pipeline(depth=self.latency, fields={"last": 1})
        m.d.comb += copy_fields(stages.i, self.i, ("valid", "last")) + copy_fields(
            self.i, stages.i, ["ready"]
        )
        m.d.comb += copy_fields(self.o, stages.o, ("valid", "last")) + copy_fields(
            stages.o, self.o, ["ready"]
        )

        entries: list[tuple[Value, Value]] = [
            (score, Const(lane, len(self.o.lane))) for lane, score in enumerate(self.i.scores)
        ]
        for stage in range(self.latency):
            for level in range(self.stride):
                maxima: list[tuple[Value, Value]] = []
                for pair, (low, high) in enumerate(zip(entries[::2], entries[1::2], strict=False)):
                    name = f"l{stage * self.stride + level}_pair{pair}"
                    is_higher = create_wire(m, f"{name}_higher", high[0] > low[0])
                    score = create_wire(m, f"{name}_score", Mux(is_higher, high[0], low[0]))
                    maxima.append(
                        (score, create_wire(m, f"{name}_lane", Mux(is_higher, high[1], low[1])))
                    )
                entries = maxima + entries[2 * len(maxima) :]
            entries = [
                (
                    create_register(m, f"s{stage}_score{k}", score, stages.load[stage]),
                    create_register(m, f"s{stage}_lane{k}", lane, stages.load[stage]),
                )
                for k, (score, lane) in enumerate(entries)
            ]
        m.d.comb += [self.o.score.eq(entries[0][0]), self.o.lane.eq(entries[0][1])]
