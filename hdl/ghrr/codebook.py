"""The blocks that fetch the codebook, and that update one class in it."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ..block import Block, Interface, Stream, create_stream_signature, create_wire, is_transfer
from ..bus.dma import create_read_request_signature, create_write_request_signature
from .arithmetic import pack_signed, saturate, unpack_signed
from .loops import LoopCounter, get_tile_word_count
from .parameters import CoreParameters
from .read_request import issue_read_request


class CodebookFetcher(Block):
    """Request each tile of each group of candidates, or for an update each word of one class."""

    job: Interface
    requests: Stream

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout = parameters.layout
        job = parameters.create_job_port("codebook_address candidates update")
        super().__init__({"job": job, "requests": Out(create_read_request_signature())})

    def build(self, m: Module) -> None:
        job, layout, config = self.job, self.layout, self.layout.config
        group, tile = LoopCounter("group", layout.capacity), LoopCounter("tile", config.word_count)
        offset = Signal(range(config.word_count + 1))
        finished = Signal()
        # An update runs the same loops as a search of one group, with tiles of one word.
        word_count = create_wire(
            m, "word_count", Mux(job.update, 1, get_tile_word_count(layout, tile.first))
        )
        candidate_count = Mux(job.update, 1, job.candidates)
        request_ready = issue_read_request(
            m,
            self.requests,
            job.codebook_address,
            layout.class_bytes,
            first_word=group.index * config.word_count + offset * config.parallel,
            beats=Mux(job.update, 1, word_count * config.parallel),
            valid=~finished,
        )
        tile_done = group.build(m, request_ready & ~finished, candidate_count, config.parallel)
        done = tile.build(m, tile_done, Mux(job.update, config.word_count, layout.tile_count))
        m.d.sync += [
            finished.eq(finished | done),
            offset.eq(offset + Mux(tile_done, word_count, 0)),
        ]


class Updater(Block):
    """Add each word of `encoding` to that of `class_words`, or subtract it, and write the result.

    Values saturate. `done` rises after the last write is sent. Latency 0 cycles; 1 word per cycle.
    """

    job: Interface
    encoding: Stream
    class_words: Stream
    o: Stream
    done: Signal

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout, config = parameters.layout, parameters.layout.config
        word_stream = In(create_stream_signature(data=config.values_per_word * config.search_bits))
        super().__init__(
            {
                "job": parameters.create_job_port("codebook_address subtract"),
                "encoding": word_stream,
                "class_words": word_stream,
                "o": Out(create_write_request_signature(8 * parameters.layout.class_bytes)),
                "done": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        o, config, bits = self.o, self.layout.config, self.layout.config.search_bits
        word = LoopCounter("word", config.word_count)
        m.d.sync += self.done.eq(self.done | word.build(m, is_transfer(o), config.word_count))
        m.d.comb += [o.valid.eq(self.encoding.valid & self.class_words.valid), o.strobes.eq(-1)]
        m.d.comb += [
            self.encoding.ready.eq(is_transfer(o)),
            self.class_words.ready.eq(is_transfer(o)),
        ]
        stride = config.parallel * self.layout.class_bytes
        m.d.comb += o.address.eq(self.job.codebook_address + word.index * stride)
        pairs = zip(
            unpack_signed(self.class_words.data, bits),
            unpack_signed(self.encoding.data, bits),
            strict=True,
        )
        values = [
            saturate(m, f"value{k}", stored_value + Mux(self.job.subtract, -delta, delta), bits)
            for k, (stored_value, delta) in enumerate(pairs)
        ]
        m.d.comb += o.data.eq(pack_signed(values, bits))
