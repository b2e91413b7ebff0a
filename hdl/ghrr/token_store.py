"""On-chip storage for a job's tokens, which are read again for every tile."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ...host.ghrr_layout import TOKEN_BITS
from ..block import Block, Interface, Stream, create_mux, create_stream_signature
from ..bus.dma import create_read_request_signature
from ..memory import Memory
from .loops import LoopCounter
from .parameters import CoreParameters


class TokenStore(Block):
    """Fetch the job's inputs into a RAM, at 1 token per cycle, and then raise `loaded`.

    After that, `read` returns the `token` at `token_address` one cycle later. `token` keeps its
    value until the next read.
    """

    job: Interface
    requests: Stream
    i: Stream
    loaded: Signal
    read: Signal
    token_address: Signal
    token: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = layout = parameters.layout
        super().__init__(
            {
                "job": parameters.create_job_port("inputs_address inputs_length"),
                "requests": Out(create_read_request_signature()),
                "i": In(create_stream_signature(data=8 * layout.item_bytes)),
                "loaded": Out(1),
                "read": In(1),
                "token_address": In(range(layout.max_input_entries)),
                "token": Out(TOKEN_BITS),
            }
        )

    def build(self, m: Module) -> None:
        job, i, tokens_per_word = self.job, self.i, len(self.i.data) // TOKEN_BITS
        m.submodules.ram = ram = Memory(
            role="token", width=TOKEN_BITS, depth=self.layout.max_input_entries
        )
        request_sent = Signal()
        m.d.comb += [
            self.requests.valid.eq(~request_sent),
            self.requests.address.eq(job.inputs_address),
        ]
        word_count = (job.inputs_length + tokens_per_word - 1) >> tokens_per_word.bit_length() - 1
        m.d.comb += self.requests.beats.eq(word_count)
        m.d.sync += request_sent.eq(request_sent | self.requests.ready)

        write_address, token_in_word = (
            LoopCounter("write_address", self.layout.max_input_entries),
            LoopCounter("token_in_word", tokens_per_word),
        )
        m.d.comb += [ram.we.eq(~self.loaded), ram.en.eq(self.read | (ram.we & i.valid))]
        done = write_address.build(m, i.valid & ram.we, job.inputs_length)
        m.d.comb += i.ready.eq(token_in_word.build(m, i.valid & ram.we, tokens_per_word) | done)
        m.d.sync += self.loaded.eq(self.loaded | done)
        word_tokens = [i.data[k * TOKEN_BITS :][:TOKEN_BITS] for k in range(tokens_per_word)]
        m.d.comb += [
            ram.wdata.eq(create_mux(m, "write_token", token_in_word.index, word_tokens)),
            self.token.eq(ram.rdata),
        ]
        m.d.comb += ram.addr.eq(write_address.index)
        with m.If(self.loaded):
            m.d.comb += ram.addr.eq(self.token_address)
