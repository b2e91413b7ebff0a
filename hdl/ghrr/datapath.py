"""The blocks between the two DMA channels, and their connections."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.ghrr_registers import COUNTERS
from ..block import Block, Interface, Stream, copy_fields, create_stream_signature
from ..bus.dma import create_read_request_signature, create_write_request_signature
from ..bus.skid import SkidBuffer
from ..lib.fifo import Fifo
from .codebook import CodebookFetcher, Updater
from .encoder import Encoder
from .gatherer import Gatherer
from .normaliser import Normaliser
from .parameters import CoreParameters, connect_job_settings
from .query_buffer import QueryBuffer
from .reporter import Reporter
from .running_sums import RunningSums
from .search_array import SearchArray
from .sequencer import Sequencer
from .squares import Squares
from .token_store import TokenStore

_HANDSHAKE_FIELDS = {"valid", "ready"}


def create_progress_signature() -> wiring.Signature:
    """Return the signature of the job's done and error flags, and the cycle counters' enables."""
    return wiring.Signature(
        {name: Out(1) for name in ("done", "bad_length", "bad_token", *COUNTERS)}
    )


def _create_channel_port(data_bits: int) -> wiring.Member:
    words = {
        "words": In(create_stream_signature(data=data_bits)),
        "writes": Out(create_write_request_signature(data_bits)),
    }
    return Out(wiring.Signature({"requests": Out(create_read_request_signature()), **words}))


def _add_register_slice(m: Module, name: str, source: Stream) -> Stream:
    """Return `source` after a register slice, so that no `ready` path crosses the whole core."""
    fields = {
        field: len(getattr(source, field))
        for field in source.signature.members.keys() - _HANDSHAKE_FIELDS
    }
    m.submodules[name] = buffer = SkidBuffer(fields=dict(sorted(fields.items())))
    m.d.comb += [
        *copy_fields(buffer.i, source, ["valid", *buffer.fields]),
        source.ready.eq(buffer.i.ready),
    ]
    return buffer.o


def _fork_stream(m: Module, source: Stream, *sinks: tuple[Stream, Value | int]) -> None:
    """Send each word of `source` to all enabled sinks at once. A sink is a (port, enable) pair."""
    not_blocking = [sink.ready | (enabled == 0) for sink, enabled in sinks]
    m.d.comb += source.ready.eq(Cat(not_blocking).all())
    for k, (sink, enabled) in enumerate(sinks):
        others_ready = Cat(*not_blocking[:k], *not_blocking[k + 1 :]).all()
        m.d.comb += [
            sink.data.eq(source.data),
            sink.valid.eq(source.valid & enabled & others_ready),
        ]


class Datapath(Block):
    """Execute one job, starting when reset is released. It is held in reset between jobs."""

    is_group = True
    job: Interface
    inputs: Interface
    codebook: Interface
    progress: Interface

    def __init__(self, parameters: CoreParameters) -> None:
        self.parameters = parameters
        super().__init__(
            {
                "job": parameters.create_job_port(),
                "inputs": _create_channel_port(8 * parameters.layout.item_bytes),
                "codebook": _create_channel_port(8 * parameters.layout.class_bytes),
                "progress": Out(create_progress_signature()),
            }
        )

    def _build_encoding(self, m: Module) -> Encoder:
        parameters, inputs, layout = (
            self.parameters.encoder_parameters,
            self.inputs,
            self.parameters.layout.encoding,
        )
        m.submodules.tokens = tokens = TokenStore(parameters)
        m.submodules.sequencer = sequencer = Sequencer(parameters)
        steps = Fifo(role="step", fields=layout.step_fields, depth=layout.step_queue_depth)
        m.submodules.steps = steps
        m.submodules.encoder = encoder = Encoder(parameters)
        connect_job_settings(m, self.job, tokens, sequencer, encoder)
        m.d.comb += copy_fields(sequencer, tokens, ("loaded", "token"))
        m.d.comb += copy_fields(tokens, sequencer, ("read", "token_address"))
        wiring.connect(m, sequencer.o, steps.i)
        wiring.connect(m, steps.o, encoder.steps)

        # The inputs channel delivers the tokens first, and only items after that.
        for block in (tokens, sequencer):
            m.d.comb += block.requests.ready.eq(inputs.requests.ready)
            with m.If(tokens.loaded == (block is sequencer)):
                m.d.comb += copy_fields(
                    inputs.requests, block.requests, ("valid", "address", "beats")
                )
        for block in (tokens, encoder):
            m.d.comb += copy_fields(block.i, inputs.words, ("valid", "data"))
        m.d.comb += inputs.words.ready.eq(tokens.i.ready | encoder.i.ready)
        m.d.comb += copy_fields(self.progress, sequencer, ("bad_length", "bad_token"))
        return encoder

    def build(self, m: Module) -> None:
        parameters, layout, config = (
            self.parameters,
            self.parameters.layout,
            self.parameters.layout.config,
        )
        encoder = self._build_encoding(m)
        m.submodules.fetcher = fetcher = CodebookFetcher(parameters)
        m.submodules.queries = queries = QueryBuffer(parameters)
        m.submodules.search = search = SearchArray(parameters)
        m.submodules.dots = dots = RunningSums(
            layout,
            role="dot",
            lanes=config.parallel,
            slots=config.batch,
            depth=layout.count_groups(layout.capacity) * config.batch,
        )
        m.submodules.query_norms = query_norms = Squares(
            parameters.encoder_parameters, for_codebook=False
        )
        m.submodules.class_norms = class_norms = Squares(parameters, for_codebook=True)
        m.submodules.normaliser = normaliser = Normaliser(parameters)
        m.submodules.reporter = reporter = Reporter(parameters)
        m.submodules.updater = updater = Updater(parameters)
        connect_job_settings(m, self.job, fetcher, queries, search, query_norms, class_norms)
        connect_job_settings(m, self.job, normaliser, reporter, updater)

        update: Signal = self.job.update
        m.submodules.gatherer = gatherer = Gatherer(
            width=len(encoder.o.data), count=config.encoder_words_per_word
        )
        encoded = _add_register_slice(m, "encoder_slice", encoder.o)
        _fork_stream(m, encoded, (gatherer.i, 1), (query_norms.i, ~update))
        _fork_stream(m, gatherer.o, (updater.encoding, update), (queries.i, ~update))
        class_words = _add_register_slice(m, "codebook_slice", self.codebook.words)
        _fork_stream(
            m,
            class_words,
            (updater.class_words, update),
            (search.i, ~update),
            (class_norms.i, ~update),
        )
        for source, sink in (
            (fetcher.requests, wiring.flipped(self.codebook.requests)),
            (search.tile, queries.tile),
            (_add_register_slice(m, "search_slice", search.o), dots.i),
            (dots.o, normaliser.dots),
            (query_norms.o, normaliser.query_norms),
            (class_norms.o, normaliser.class_norms),
            (normaliser.o, reporter.i),
            (reporter.o, wiring.flipped(self.inputs.writes)),
            (updater.o, wiring.flipped(self.codebook.writes)),
        ):
            wiring.connect(m, source, sink)

        progress = self.progress
        m.d.comb += [progress.done.eq(reporter.done | updater.done), progress.cycles.eq(1)]
        m.d.comb += [
            progress.search_cycles.eq(search.active),
            progress.encode_cycles.eq(encoder.active),
        ]
        m.d.comb += [
            progress.input_stalls.eq(encoder.stalled),
            progress.codebook_stalls.eq(search.stalled),
        ]
