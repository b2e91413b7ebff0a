"""Generation of the encoder's steps from raw tokens."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.ghrr.queries import SPECIAL_ITEM
from ...host.ghrr_layout import TOKEN_BITS
from ..block import (
    Block,
    Interface,
    Stream,
    create_data_register,
    create_stream_signature,
    create_wire,
)
from ..bus.dma import create_read_request_signature
from .loops import LoopCounter, get_tile_word_count
from .parameters import CoreParameters
from .read_request import issue_read_request


class Sequencer(Block):
    """For each tile, query, term and factor, send a step and request that tile of its item.

    It starts when `loaded` rises. On an invalid query it raises `bad_length` or `bad_token`, and
    halts until reset without sending the invalid step. 1 step every 3 cycles.
    """

    job: Interface
    loaded: Signal
    read: Signal
    token_address: Signal
    token: Signal
    requests: Stream
    o: Stream
    bad_length: Signal
    bad_token: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        job_fields = (
            "inputs_length queries items_address item_count window stride wildcard features"
        )
        super().__init__(
            {
                "job": parameters.create_job_port(job_fields),
                "loaded": In(1),
                "read": Out(1),
                "token_address": Out(range(layout.max_input_entries)),
                "token": In(TOKEN_BITS),
                "requests": Out(create_read_request_signature()),
                "o": Out(create_stream_signature(**layout.step_fields)),
                "bad_length": Out(1),
                "bad_token": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        job, o, layout, token = self.job, self.o, self.layout, self.token
        config, address_range = layout.config, range(layout.max_input_entries + 1)
        term_start = create_data_register("term_start", address_range)
        query_end = Signal(address_range)  # the address of the next query's length
        term_length = create_data_register("term_length", address_range)
        term_count = create_data_register(
            "term_count", layout.term_bits
        )  # includes the current term
        is_empty = create_data_register("is_empty", 1)  # the query has no term
        applying_phasors = create_data_register("applying_phasors", 1)  # the last step for features
        item = create_data_register("item", TOKEN_BITS)
        offset = Signal(range(config.word_count + 1))
        factor, wildcard_position = (
            LoopCounter("factor", layout.max_input_entries),
            LoopCounter("wildcard_position", layout.max_input_entries),
        )
        query, tile = LoopCounter("query", config.batch), LoopCounter("tile", layout.tile_count)

        step_sent = Signal()
        is_token_step = create_wire(m, "is_token_step", ~is_empty & ~applying_phasors)
        wildcard_enabled = create_wire(m, "wildcard_enabled", job.wildcard & ~job.features)
        term_done = factor.build(m, step_sent & is_token_step, term_length)
        window_done = wildcard_position.build(m, term_done, Mux(wildcard_enabled, term_length, 1))
        last_window = create_data_register("last_window", 1)
        last_term = create_wire(
            m, "last_term", factor.last & wildcard_position.last & last_window & ~job.features
        )
        tile_done = query.build(m, step_sent & o.ends_query, job.queries)
        job_done = tile.build(m, tile_done, layout.tile_count)

        is_wildcard = create_wire(
            m, "is_wildcard", wildcard_enabled & (factor.index == wildcard_position.index)
        )
        m.d.comb += [
            o.adjoint.eq(token[-1] & is_token_step & ~is_wildcard & ~job.features),
            o.starts_term.eq(factor.first & is_token_step & ~job.features),
            o.scale.eq(is_empty | (job.features & ~applying_phasors)),
            o.scalar.eq(Mux(is_token_step, token, 0)),
            o.rotate.eq(applying_phasors),
            o.ends_term.eq(~is_token_step | job.features | factor.last),
            o.clears_sum.eq(~is_token_step | Mux(job.features, factor.first, term_count == 1)),
            o.ends_query.eq(~is_token_step | last_term),
            o.first_tile.eq(tile.first),
        ]
        for growth in range(1, (len(term_count) + 1) // 2):
            with m.If(term_count[2 * growth :].any()):
                m.d.comb += o.growth_bits.eq(growth)
        word_count = create_wire(m, "word_count", get_tile_word_count(layout, tile.first))
        request_ready = issue_read_request(
            m,
            self.requests,
            job.items_address,
            layout.item_bytes,
            first_word=item * config.word_count + offset,
            beats=word_count,
            valid=step_sent,
        )

        with m.FSM():
            with m.State("QUERY"):
                m.d.comb += self.token_address.eq(query_end)
                with m.If(self.loaded):
                    m.d.comb += self.read.eq(query_end < job.inputs_length)
                    m.d.sync += self.bad_length.eq(~self.read)
                    m.next = "LENGTH"
            with m.State("LENGTH"):
                next_term_length = create_wire(
                    m, "next_term_length", Mux(job.features | (job.window == 0), token, job.window)
                )
                m.d.sync += [
                    term_start.eq(query_end + 1),
                    query_end.eq(query_end + 1 + token),
                    term_length.eq(next_term_length),
                ]
                m.d.sync += [
                    term_count.eq(1),
                    applying_phasors.eq(0),
                    is_empty.eq((token == 0) | (next_term_length > token)),
                ]
                m.next = "READ"
                with m.If(self.bad_length | (query_end + token >= job.inputs_length)):
                    m.d.sync += self.bad_length.eq(1)
                    m.next = "HALT"
            with m.State("READ"):
                m.d.comb += [
                    self.token_address.eq(term_start + factor.index),
                    self.read.eq(is_token_step),
                ]
                m.next = "CHECK"
            with m.State("CHECK"):
                token_item = create_wire(
                    m, "token_item", Mux(job.features, factor.index + 1, token[:-1])
                )
                m.d.sync += item.eq(Mux(is_token_step & ~is_wildcard, token_item, SPECIAL_ITEM))
                m.d.sync += last_window.eq(term_start + job.stride + term_length > query_end)
                sign_bits = token[config.encode_bits - 1 :]
                feature_overflow = create_wire(
                    m, "feature_overflow", job.features & sign_bits.any() & ~sign_bits.all()
                )
                m.next = "SEND"
                with m.If(is_token_step & ((token_item >= job.item_count) | feature_overflow)):
                    m.d.sync += self.bad_token.eq(1)
                    m.next = "HALT"
            with m.State("SEND"):
                m.d.comb += [o.valid.eq(request_ready), step_sent.eq(o.ready & request_ready)]
                with m.If(term_done & ~job.features):
                    m.d.sync += term_count.eq(term_count + 1)
                with m.If(window_done):
                    m.d.sync += [
                        term_start.eq(term_start + job.stride),
                        applying_phasors.eq(job.features),
                    ]
                with m.If(tile_done):
                    m.d.sync += [query_end.eq(0), offset.eq(offset + word_count)]
                with m.If(job_done):
                    m.next = "HALT"
                with m.Elif(step_sent & o.ends_query):
                    m.next = "QUERY"
                with m.Elif(step_sent):
                    m.next = "READ"
            with m.State("HALT"):
                pass
