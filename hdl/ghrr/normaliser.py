"""Conversion of dot products and squared norms to cosines."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.ghrr.fixed import GUARD_BITS, SCORE_BITS
from ...host.ghrr_layout import Layout
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Interface,
    Stream,
    copy_fields,
    create_mux,
    create_register,
    create_stream_signature,
    create_wire,
    is_transfer,
)
from ..lib.pipeline import Pipeline
from ..products import Products, Term
from .arithmetic import unpack_signed
from .loops import LoopCounter
from .parameters import CoreParameters
from .reciprocal_root import ReciprocalRoot

SCORE_SHAPE = signed(SCORE_BITS + 2)


def _get_tag_fields(layout: Layout) -> dict[str, int]:
    query, candidate = count_index_bits(layout.config.batch), count_index_bits(layout.capacity)
    return {"query": query, "candidate": candidate, "has_candidate": 1, "zero_query": 1, "last": 1}


def create_score_stream(layout: Layout) -> wiring.Signature:
    """Return the signature of the scores, which are ordered by group, query and lane.

    `has_candidate` is low for the padding lanes of the last group.
    """
    return create_stream_signature(score=SCORE_SHAPE, **_get_tag_fields(layout))


def _multiply_by_root(m: Module, name: str, value: Value, root: Value, load: Value) -> Value:
    """Multiply signed `value` by `root` in the last three pipeline stages of `load`.

    `root` is sampled at the first stage of `load`, and delayed to meet `value`.
    """
    for stage in range(len(load) - 3):
        root = create_register(m, f"{name}_root{stage}", root, load[stage])
    bits = (len(value), len(root) + 1)
    m.submodules[name] = product = Products([[Term(0, 0)]], bits=bits, words=1, latency=3)
    m.d.comb += product.a[0].eq(create_register(m, f"{name}_value", value, load[-3]))
    m.d.comb += [product.b.eq(root), product.load.eq(load[-3:])]
    return product.sums[0]


class Normaliser(Block):
    """Scale each dot product by the reciprocal roots of its two squared norms.

    It reads the queries' norms first, and then for each group of candidates their norms and dot
    products. A norm takes 21 cycles and a score 1, while the search continues with the next group.
    """

    job: Interface
    query_norms: Stream
    class_norms: Stream
    dots: Stream
    o: Stream

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        bits = layout.count_sum_bits()
        super().__init__(
            {
                "job": parameters.create_job_port("queries candidates"),
                "query_norms": In(create_stream_signature(values=bits)),
                "class_norms": In(create_stream_signature(values=bits)),
                "dots": In(create_stream_signature(values=layout.config.parallel * bits)),
                "o": Out(create_score_stream(layout)),
            }
        )

    def build(self, m: Module) -> None:
        job, layout, config = self.job, self.layout, self.layout.config
        bits = layout.count_sum_bits()
        m.submodules.root = root = ReciprocalRoot(square_bits=bits)
        m.submodules.stages = stages = Pipeline(depth=8, fields=_get_tag_fields(layout))
        load = stages.load
        query, lane = LoopCounter("query", config.batch), LoopCounter("lane", config.parallel)
        group = LoopCounter("group", layout.capacity)
        reading_query_norms = Signal()
        reading_class_norms = Signal()
        root_done = create_wire(m, "root_done", is_transfer(root.o))
        lane_done = lane.build(m, (root_done & reading_class_norms) | load[0], config.parallel)
        query_done = query.build(
            m, (root_done & reading_query_norms) | (load[0] & lane.last), job.queries
        )
        group.build(m, query_done & load[0], job.candidates, config.parallel)

        m.d.comb += root.i.square.eq(
            Mux(reading_query_norms, self.query_norms.values, self.class_norms.values)
        )
        m.d.comb += root.i.valid.eq(
            (reading_query_norms & self.query_norms.valid)
            | (reading_class_norms & self.class_norms.valid)
        )
        m.d.comb += self.query_norms.ready.eq(reading_query_norms & root.i.ready)
        m.d.comb += [
            self.class_norms.ready.eq(reading_class_norms & root.i.ready),
            root.o.ready.eq(1),
        ]
        with m.FSM():
            with m.State("QUERY_NORMS"):
                m.d.comb += reading_query_norms.eq(1)
                with m.If(query_done):
                    m.next = "CLASS_NORMS"
            with m.State("CLASS_NORMS"):
                m.d.comb += reading_class_norms.eq(1)
                with m.If(lane_done):
                    m.next = "SCORES"
            with m.State("SCORES"):
                m.d.comb += [stages.i.valid.eq(self.dots.valid), self.dots.ready.eq(lane_done)]
                with m.If(query_done):
                    m.next = "CLASS_NORMS"

        def store_roots(
            name: str, loop: LoopCounter, count: int, enable: Signal
        ) -> tuple[Value, Value]:
            """Store `count` roots and exponents, and return the pair that `loop` selects."""
            result, store = Cat(root.o.root, root.o.exponent), root_done & enable
            registers = [
                create_register(m, f"{name}{k}", result, store & (loop.index == k))
                for k in range(count)
            ]
            selected = create_mux(m, name, loop.index, registers)
            return selected[:GUARD_BITS], selected[GUARD_BITS:]

        query_root, query_exponent = store_roots(
            "query_root", query, config.batch, reading_query_norms
        )
        class_root, class_exponent = store_roots(
            "class_root", lane, config.parallel, reading_class_norms
        )
        candidate = create_wire(m, "candidate", group.index + lane.index)
        m.d.comb += [stages.i.query.eq(query.index), stages.i.candidate.eq(candidate)]
        m.d.comb += stages.i.has_candidate.eq(candidate < job.candidates)
        m.d.comb += stages.i.zero_query.eq(query_root == 0)
        m.d.comb += stages.i.last.eq(group.last & query.last & lane.last)

        # A dot product is at most the product of the norms, so this shift leaves GUARD_BITS bits.
        dot = create_mux(m, "dot", lane.index, unpack_signed(self.dots.values, bits))
        dot = create_register(m, "dot_q", dot, load[0])
        exponent = create_register(m, "exponent", query_exponent + class_exponent, load[0])
        scaled = (dot << GUARD_BITS >> exponent)[: GUARD_BITS + 1]
        class_normalised = (
            _multiply_by_root(m, "class_multiplier", scaled, class_root, load[:4]) >> SCORE_BITS
        )
        score = _multiply_by_root(
            m, "query_multiplier", class_normalised[: GUARD_BITS + 2], query_root, load[:7]
        )
        score = (score + 2 ** (GUARD_BITS - 1) >> GUARD_BITS)[: SCORE_SHAPE.width]
        m.d.comb += self.o.score.eq(create_register(m, "score_q", score, load[7]))
        m.d.comb += copy_fields(self.o, stages.o, ["valid", *_get_tag_fields(layout)])
        m.d.comb += stages.o.ready.eq(self.o.ready)
