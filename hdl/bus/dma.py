"""The read and write engines of one DMA channel, which together are an AXI4 manager."""

from amaranth.hdl import Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..block import (
    Block,
    Stream,
    create_data_register,
    create_stream_signature,
    create_wire,
    is_transfer,
    register_fields,
)
from ..lib.fifo import Fifo
from .axi import AxiRead, AxiWrite, create_axi_read_members, create_axi_write_members

MAX_BURST_BEATS = 16
"""A burst never crosses a multiple of this many beats, and so never a 4 KiB boundary."""
_BURST_INCREMENTING = 1
_CACHE_NORMAL_BUFFERABLE = 0b0011


def create_read_request_signature() -> wiring.Signature:
    """Return the signature of read requests: an aligned byte `address` and a count of `beats`."""
    return create_stream_signature(address=32, beats=16)


def create_write_request_signature(data_bits: int) -> wiring.Signature:
    """Return the signature of single-word write requests."""
    return create_stream_signature(address=32, data=data_bits, strobes=data_bits // 8)


def _drive_constant_fields(
    m: Module, bus: AxiRead | AxiWrite, channel: str, data_bits: int, cache: int
) -> None:
    m.d.comb += getattr(bus, f"{channel}size").eq((data_bits // 8).bit_length() - 1)
    m.d.comb += getattr(bus, f"{channel}burst").eq(_BURST_INCREMENTING)
    m.d.comb += getattr(bus, f"{channel}cache").eq(cache)


class ReadDma(Block):
    """Split read requests into bursts, and output their words in order on `o`.

    Up to `depth` words are in flight. A burst is issued only when the queue has space for all of
    it, so RREADY is always high and the channel never blocks a shared interconnect. An error
    response sets `error` and discards that word and all later ones. While `run` is low, no burst is
    issued and all data is discarded. `idle` is high when no burst is outstanding.
    """

    bus: AxiRead
    requests: Stream
    o: Stream
    run: Signal
    error: Signal
    idle: Signal

    def __init__(self, *, data_bits: int, depth: int) -> None:
        self.data_bits, self.depth = data_bits, depth
        super().__init__(
            {
                "bus": Out(wiring.Signature(create_axi_read_members(data_bits))),
                "requests": In(create_read_request_signature()),
                "o": Out(create_stream_signature(data=data_bits)),
                "run": In(1),
                "error": Out(1),
                "idle": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        bus, requests = self.bus, self.requests
        queue = Fifo(role="prefetch", fields={"data": self.data_bits}, depth=self.depth)
        m.submodules.queue = ResetInserter(~self.run)(queue)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        _drive_constant_fields(m, bus, "ar", self.data_bits, _CACHE_NORMAL_BUFFERABLE)

        offset_bits = (self.data_bits // 8).bit_length() - 1
        word_address = create_data_register("word_address", 32 - offset_bits)
        remaining_count = Signal.like(requests.beats)
        reserved_count = Signal(range(self.depth + 1))  # requested, but not yet output
        outstanding_count = Signal(range(self.depth + 1))  # requested, but not yet received
        beats_to_boundary = create_wire(
            m,
            "beats_to_boundary",
            (MAX_BURST_BEATS - word_address[: MAX_BURST_BEATS.bit_length() - 1])[
                : MAX_BURST_BEATS.bit_length()
            ],
        )
        burst_beats = create_wire(
            m,
            "burst_beats",
            Mux(
                remaining_count < beats_to_boundary,
                remaining_count[: len(beats_to_boundary)],
                beats_to_boundary,
            ),
        )
        burst_fits = create_wire(
            m, "burst_fits", (remaining_count != 0) & (reserved_count + burst_beats <= self.depth)
        )
        issue = create_wire(
            m, "issue", self.run & ~self.error & burst_fits & (bus.arready | ~bus.arvalid)
        )

        m.d.comb += requests.ready.eq(remaining_count == 0)
        with m.If(is_transfer(requests)):
            m.d.sync += [
                word_address.eq(requests.address[offset_bits:]),
                remaining_count.eq(requests.beats),
            ]
        with m.Elif(issue):
            m.d.sync += [
                word_address.eq(word_address + burst_beats),
                remaining_count.eq(remaining_count - burst_beats),
            ]
        m.d.sync += bus.arvalid.eq(issue | (bus.arvalid & ~bus.arready))
        register_fields(
            m, bus, issue, araddr=word_address << offset_bits, arlen=(burst_beats - 1)[:4]
        )

        response_error = create_wire(m, "response_error", bus.rvalid & bus.rresp[1])
        m.d.comb += [
            bus.rready.eq(1),
            queue.i.data.eq(bus.rdata),
            self.idle.eq(outstanding_count == 0),
        ]
        m.d.comb += queue.i.valid.eq(bus.rvalid & ~response_error & ~self.error)
        for count, decrement in (
            (outstanding_count, bus.rvalid),
            (reserved_count, is_transfer(queue.o)),
        ):
            m.d.sync += count.eq(Mux(issue, count + burst_beats - decrement, count - decrement))
        m.d.sync += self.error.eq(self.error | response_error)
        with m.If(~self.run):
            m.d.sync += [remaining_count.eq(0), reserved_count.eq(0), self.error.eq(0)]


class WriteDma(Block):
    """Write single words, presenting address and data together, with several writes outstanding.

    `error` pulses for an error response. No word is accepted while `run` is low. `idle` is high
    when every write has had its response. 1 word every 2 cycles.
    """

    bus: AxiWrite
    i: Stream
    run: Signal
    error: Signal
    idle: Signal

    def __init__(self, *, data_bits: int) -> None:
        self.data_bits = data_bits
        super().__init__(
            {
                "bus": Out(wiring.Signature(create_axi_write_members(data_bits))),
                "i": In(create_write_request_signature(data_bits)),
                "run": In(1),
                "error": Out(1),
                "idle": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        bus, i = self.bus, self.i
        # Not bufferable: the response must mean that the host can see the data.
        _drive_constant_fields(m, bus, "aw", self.data_bits, _CACHE_NORMAL_BUFFERABLE & ~1)
        outstanding_count = Signal(6)
        m.d.comb += i.ready.eq(self.run & ~bus.awvalid & ~bus.wvalid & ~outstanding_count.all())
        accept = create_wire(m, "accept", is_transfer(i))
        register_fields(m, bus, accept, awaddr=i.address, wdata=i.data, wstrb=i.strobes)
        m.d.sync += bus.awvalid.eq(accept | (bus.awvalid & ~bus.awready))
        m.d.sync += bus.wvalid.eq(accept | (bus.wvalid & ~bus.wready))
        m.d.sync += outstanding_count.eq(outstanding_count + accept - bus.bvalid)
        m.d.comb += [bus.wlast.eq(1), bus.bready.eq(1), self.idle.eq(outstanding_count == 0)]
        m.d.comb += self.error.eq(bus.bvalid & bus.bresp[1])
