"""The multiplier array of the search."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ..block import (
    Block,
    Interface,
    Stream,
    copy_fields,
    create_register,
    create_stream_signature,
    create_wire,
    is_transfer,
)
from ..lib.pipeline import Pipeline
from ..products import dot_products
from .loops import LoopCounter, LoopNest, get_loop_state_fields
from .parameters import CoreParameters
from .query_buffer import create_tile_signature
from .running_sums import create_partial_sum_stream


class SearchArray(Block):
    """Multiply one word of `parallel` candidates by the same word of each query in turn.

    The candidates' next words are staged meanwhile, so the multipliers never stall in a job with at
    least `parallel` queries. `active` is high when they accept operands, and `stalled` when they
    wait for the codebook. Latency 5 cycles; 1 codebook word in and 1 beat out per cycle.
    """

    job: Interface
    i: Stream
    tile: Interface
    o: Stream
    active: Signal
    stalled: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        config = layout.config
        super().__init__(
            {
                "job": parameters.create_job_port("queries candidates"),
                "i": In(create_stream_signature(data=config.values_per_word * config.search_bits)),
                "tile": Out(create_tile_signature(layout)),
                "o": Out(
                    create_partial_sum_stream(layout, lanes=config.parallel, slots=config.batch)
                ),
                "active": Out(1),
                "stalled": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        i, o, tile, layout, config = self.i, self.o, self.tile, self.layout, self.layout.config
        m.submodules.multipliers = multipliers = dot_products(
            count=config.values_per_word, bits=config.search_bits, words=config.parallel
        )
        fields = get_loop_state_fields(config.batch)
        m.submodules.read_stage = read_stage = Pipeline(depth=1, fields=fields)
        m.submodules.stages = stages = Pipeline(depth=len(multipliers.load), fields=fields)
        loops = LoopNest(
            m,
            layout,
            read_stage.load,
            outer=(layout.capacity, self.job.candidates, config.parallel),
            inner=(config.batch, self.job.queries),
        )
        m.d.comb += [getattr(read_stage.i, field).eq(value) for field, value in loops.state.items()]
        m.d.comb += [read_stage.i.valid.eq(tile.available), tile.read.eq(read_stage.load)]
        m.d.comb += [tile.query.eq(loops.inner.index), tile.word.eq(loops.word.index)]
        m.d.comb += tile.done.eq(loops.tile_done)

        staging_full = Signal()  # the staging registers contain a word of every candidate
        first_query = create_register(m, "first_query", loops.inner.first, read_stage.load)
        operands_ready = create_wire(m, "operands_ready", staging_full | ~first_query)
        load_candidates = create_wire(m, "load_candidates", stages.load[0] & first_query)
        lane = LoopCounter("lane", config.parallel)
        m.d.sync += staging_full.eq(
            lane.build(m, is_transfer(i), config.parallel) | (staging_full & ~load_candidates)
        )
        m.d.comb += [
            i.ready.eq(~staging_full | load_candidates),
            stages.i.valid.eq(read_stage.o.valid & operands_ready),
        ]
        m.d.comb += [
            *copy_fields(stages.i, read_stage.o, fields),
            read_stage.o.ready.eq(stages.load[0]),
        ]
        m.d.comb += [
            self.active.eq(stages.load[0]),
            self.stalled.eq(read_stage.o.valid & ~operands_ready),
        ]

        for k, word in enumerate(multipliers.a):
            staged_word = create_register(
                m, f"staged_word{k}", i.data, is_transfer(i) & (lane.index == k)
            )
            m.d.comb += word.eq(
                create_register(m, f"candidate_word{k}", staged_word, load_candidates)
            )
        m.d.comb += [multipliers.b.eq(tile.data), multipliers.load.eq(stages.load)]
        m.d.comb += [*copy_fields(o, stages.o, ["valid", *fields]), stages.o.ready.eq(o.ready)]
        m.d.comb += o.values.eq(Cat(multipliers.sums))
