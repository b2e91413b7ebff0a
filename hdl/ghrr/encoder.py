"""Binding, unbinding, bundling and feature encoding, on one tile at a time."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from ..block import Block, Interface, Stream, create_register, create_stream_signature, create_wire
from ..lib.pipeline import Pipeline
from ..memory import Memory
from .encoder_lane import STEP_CONTROLS, EncoderLane
from .loops import LoopCounter, get_tile_word_count
from .parameters import CoreParameters

_WRITE_STAGE = 3  # the pipeline stage that writes the RAMs; stage 0 reads them


class Encoder(Block):
    """Apply each step to its tile of item words, and output the words of each query's final sum.

    A step is one factor of one term, as `Layout.step_fields` describes. The partial product and
    partial sum are in RAMs of interleaved re/im values. The sum is wide enough for the most terms
    that the token store can produce. `active` is high when a word is accepted, and `stalled` when a
    step is waiting for one. Latency 6 cycles; 1 word per cycle.
    """

    job: Interface
    steps: Stream
    i: Stream
    o: Stream
    active: Signal
    stalled: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        config = layout.config
        super().__init__(
            {
                "job": parameters.create_job_port("shift"),
                "steps": In(create_stream_signature(**layout.step_fields)),
                "i": In(create_stream_signature(data=8 * layout.item_bytes)),
                "o": Out(create_stream_signature(data=config.values_per_word * config.search_bits)),
                "active": Out(1),
                "stalled": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        steps, layout, config = self.steps, self.layout, self.layout.config
        bits, sum_bits = config.encode_bits, config.encode_bits + layout.term_bits
        stages = Pipeline(depth=1 + EncoderLane.LATENCY, fields={"ends_query": 1})
        m.submodules.stages = stages
        load = stages.load

        # After a step of few words, stall the next step to avoid a read-after-write hazard.
        hazard_stall_count = Signal(range(_WRITE_STAGE + 1))
        word, word_count = (
            LoopCounter("word", layout.tile),
            create_wire(m, "word_count", get_tile_word_count(layout, steps.first_tile)),
        )
        step_pending = create_wire(m, "step_pending", steps.valid & (hazard_stall_count == 0))
        m.d.comb += [
            stages.i.valid.eq(step_pending & self.i.valid),
            stages.i.ends_query.eq(steps.ends_query),
        ]
        m.d.comb += [self.i.ready.eq(load[0]), steps.ready.eq(word.build(m, load[0], word_count))]
        m.d.comb += [self.active.eq(load[0]), self.stalled.eq(step_pending & ~self.i.valid)]
        with m.If(steps.ready):
            m.d.sync += hazard_stall_count.eq(
                Mux(word_count > _WRITE_STAGE, 0, _WRITE_STAGE + 1 - word_count)
            )
        with m.Elif(stages.i.ready & (hazard_stall_count != 0)):
            m.d.sync += hazard_stall_count.eq(hazard_stall_count - 1)
        m.d.comb += self.o.valid.eq(stages.o.valid & stages.o.ends_query)
        m.d.comb += stages.o.ready.eq(self.o.ready | ~stages.o.ends_query)

        def delay(name: str, value: Value, stage_count: int) -> Value:
            for stage in range(stage_count):
                value = create_register(m, f"{name}{stage}", value, load[stage])
            return value

        value_count = config.values_per_word
        items = delay("items", self.i.data[: value_count * bits], 1)
        controls = {
            name: delay(name, getattr(steps, name), 1) for name in (*STEP_CONTROLS, "scalar")
        }
        shift = delay("shift", (self.job.shift + steps.growth_bits)[:6], _WRITE_STAGE + 1)
        address = delay("address", word.index, _WRITE_STAGE)
        is_term_end = delay("is_term_end", steps.ends_term, _WRITE_STAGE)
        products = Memory(
            role="product", width=value_count * bits, depth=layout.tile, two_port=True
        )
        sums = Memory(role="bundle", width=value_count * sum_bits, depth=layout.tile, two_port=True)
        m.submodules.products, m.submodules.sums = products, sums
        m.d.comb += products.en.eq(load[0] & ~(steps.starts_term | steps.scale | steps.rotate))
        m.d.comb += sums.en.eq(load[0] & (steps.rotate | (steps.ends_term & ~steps.clears_sum)))
        m.d.comb += [
            products.we.eq(load[_WRITE_STAGE] & ~is_term_end),
            sums.we.eq(load[_WRITE_STAGE] & is_term_end),
        ]
        for ram in (products, sums):
            m.d.comb += [ram.addr.eq(word.index), ram.waddr.eq(address)]

        # Only a query's final sum is scaled, so the stages after the write are disabled otherwise.
        scaling_loads = []
        is_final = delay("is_final", steps.ends_query, _WRITE_STAGE)
        for stage in range(_WRITE_STAGE, len(load)):
            scaling_loads.append(load[stage] & is_final)
            is_final = create_register(m, f"is_final{stage}", is_final, load[stage])
        lane_load = create_wire(m, "lane_load", Cat(load[1:_WRITE_STAGE], *scaling_loads))

        lanes = []
        for k in range(config.matrices_per_word):
            m.submodules[f"lane{k}"] = lane = EncoderLane(
                order=config.order, bits=bits, sum_bits=sum_bits, query_bits=config.search_bits
            )
            for port, source in (
                (lane.item, items),
                (lane.old_product, products.rdata),
                (lane.old_sum, sums.rdata),
            ):
                m.d.comb += port.eq(source[k * len(port) :])
            m.d.comb += [getattr(lane.step, name).eq(value) for name, value in controls.items()]
            m.d.comb += [lane.load.eq(lane_load), lane.shift.eq(shift)]
            lanes.append(lane)
        m.d.comb += products.wdata.eq(Cat(lane.product for lane in lanes))
        m.d.comb += sums.wdata.eq(Cat(lane.sum for lane in lanes))
        m.d.comb += self.o.data.eq(Cat(lane.query for lane in lanes))
