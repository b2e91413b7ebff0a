"""Squared norms, accumulated from a stream of words."""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..block import Block, Interface, Stream, copy_fields, create_stream_signature
from ..lib.pipeline import Pipeline
from ..products import dot_products
from .loops import LoopNest, get_loop_state_fields
from .parameters import CoreParameters
from .running_sums import RunningSums


class Squares(Block):
    """Output the squared norm of each query, or with `for_codebook` of each candidate, in order.

    It receives each word once, when that is encoded or fetched. 1 word per cycle.
    """

    job: Interface
    i: Stream
    o: Stream

    def __init__(self, parameters: CoreParameters, *, for_codebook: bool) -> None:
        self.layout, self.for_codebook = parameters.layout, for_codebook
        config = parameters.layout.config
        super().__init__(
            {
                "job": parameters.create_job_port("candidates" if for_codebook else "queries"),
                "i": In(create_stream_signature(data=config.values_per_word * config.search_bits)),
                "o": Out(create_stream_signature(values=parameters.layout.count_sum_bits())),
            }
        )

    def build(self, m: Module) -> None:
        layout, config = self.layout, self.layout.config
        slots = config.parallel if self.for_codebook else 1
        depth = layout.count_groups(layout.capacity) * slots if self.for_codebook else config.batch
        count = self.job.candidates if self.for_codebook else self.job.queries
        m.submodules.square = square = dot_products(
            count=config.values_per_word, bits=config.search_bits, words=0
        )
        m.submodules.stages = stages = Pipeline(
            depth=len(square.load), fields=get_loop_state_fields(slots)
        )
        m.submodules.sums = sums = RunningSums(
            layout, role="norm", lanes=1, slots=slots, depth=depth
        )

        loops = LoopNest(
            m, layout, stages.load[0], outer=(depth, count, slots), inner=(slots, slots)
        )
        m.d.comb += [getattr(stages.i, field).eq(value) for field, value in loops.state.items()]
        m.d.comb += [stages.i.valid.eq(self.i.valid), self.i.ready.eq(stages.i.ready)]
        m.d.comb += [square.b.eq(self.i.data), square.load.eq(stages.load)]
        m.d.comb += [
            *copy_fields(sums.i, stages.o, ["valid", *loops.state]),
            sums.i.values.eq(square.sums[0]),
        ]
        m.d.comb += stages.o.ready.eq(sums.i.ready)
        wiring.connect(m, sums.o, wiring.flipped(self.o))
