"""Selection of each query's best candidate, and write-back of the results."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.answers import Flag
from ..block import (
    Block,
    Interface,
    Stream,
    create_data_register,
    create_mux,
    create_register,
    create_stream_signature,
    create_wire,
    is_transfer,
)
from ..bus.dma import create_write_request_signature
from .loops import LoopCounter
from .normaliser import create_score_stream
from .parameters import CoreParameters


class Packer(Block):
    """Pack a packet of 32-bit values into bus words, and write them from the address `base`.

    `last` ends the packet, and byte strobes mask the unused part of its last word. Each value takes
    1 cycle, and each word 1 more.
    """

    i: Stream
    o: Stream

    def __init__(self, *, data_bits: int) -> None:
        values = In(create_stream_signature(value=32, base=32, last=1))
        super().__init__({"i": values, "o": Out(create_write_request_signature(data_bits))})

    def build(self, m: Module) -> None:
        i, o, slot_count = self.i, self.o, len(self.o.data) // 32
        accept = create_wire(m, "accept", is_transfer(i))
        filled_mask = Signal(slot_count)  # one bit for each slot that contains a value
        in_packet = Signal()
        address = create_data_register("address", 32)
        next_slot = create_wire(m, "next_slot", (~filled_mask & Cat(1, filled_mask))[:slot_count])
        slots = [
            create_register(m, f"slot{k}", i.value, accept & next_slot[k])
            for k in range(slot_count)
        ]
        m.d.comb += [i.ready.eq(~o.valid), o.address.eq(address)]
        m.d.comb += o.data.eq(Cat(Mux(filled_mask[k], slot, 0) for k, slot in enumerate(slots)))
        m.d.comb += o.strobes.eq(Cat(bit.replicate(4) for bit in filled_mask))
        with m.If(accept):
            m.d.sync += [
                filled_mask.eq(filled_mask | next_slot),
                o.valid.eq(i.last | next_slot[-1]),
            ]
            m.d.sync += in_packet.eq(~i.last)
            with m.If(~in_packet):
                m.d.sync += address.eq(i.base)
        with m.If(is_transfer(o)):
            m.d.sync += [filled_mask.eq(0), o.valid.eq(0), address.eq(address + 4 * slot_count)]


class Reporter(Block):
    """Track each query's best candidate, and write the results. The lowest index wins a tie.

    With `all_scores`, each score is also written as it arrives. `done` rises after the last write
    is sent.
    """

    job: Interface
    i: Stream
    o: Stream
    done: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        super().__init__(
            {
                "job": parameters.create_job_port(
                    "queries all_scores scores_address results_address"
                ),
                "i": In(create_score_stream(layout)),
                "o": Out(create_write_request_signature(8 * layout.item_bytes)),
                "done": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        i, job, batch = self.i, self.job, self.layout.config.batch
        m.submodules.packer = packer = Packer(data_bits=len(self.o.data))
        wiring.connect(m, packer.o, wiring.flipped(self.o))
        values = packer.i

        result_half, query = LoopCounter("result_half", 2), LoopCounter("query", batch)
        writing_results = Signal()
        finished = query.build(
            m, result_half.build(m, writing_results & values.ready, 2), job.queries
        )
        entry = Cat(i.score, i.zero_query, i.candidate)
        is_new_best = Signal()
        best_entries = [
            create_register(m, f"best_entry{k}", entry, is_new_best & (i.query == k))
            for k in range(batch)
        ]
        best_entry = create_mux(
            m,
            "best_entry",
            create_wire(m, "selected_query", Mux(writing_results, query.index, i.query)),
            best_entries,
        )
        best_score = create_wire(m, "best_score", best_entry[: len(i.score)].as_signed())
        m.d.comb += is_new_best.eq(
            is_transfer(i) & i.has_candidate & ((i.candidate == 0) | (i.score > best_score))
        )
        class_and_flags = Signal(signed(32))
        m.d.comb += class_and_flags[:16].eq(best_entry[len(i.score) + 1 :])
        m.d.comb += class_and_flags[16:].eq(Mux(best_entry[len(i.score)], Flag.NO_MATCH.value, 0))

        with m.FSM():
            with m.State("SCORES"):
                m.d.comb += [i.ready.eq(values.ready), values.valid.eq(i.valid & job.all_scores)]
                m.d.comb += [
                    values.value.eq(Mux(i.has_candidate, i.score, 0)),
                    values.last.eq(i.last),
                ]
                m.d.comb += values.base.eq(job.scores_address)
                with m.If(is_transfer(i) & i.last):
                    m.next = "RESULTS"
            with m.State("RESULTS"):
                m.d.comb += [
                    writing_results.eq(1),
                    values.valid.eq(1),
                    values.base.eq(job.results_address),
                ]
                m.d.comb += values.value.eq(Mux(result_half.last, best_score, class_and_flags))
                m.d.comb += values.last.eq(result_half.last & query.last)
                with m.If(finished):
                    m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += self.done.eq(~self.o.valid)
