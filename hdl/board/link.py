"""The frame layer of the serial protocol: request validation and reply retransmission."""

from typing import Protocol, cast

from amaranth.hdl import Cat, Module, Mux, Signal, ValueLike
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from ...host.frames import CRC_BYTES, END, ESCAPE, ESCAPED, FRAME_BYTES, Operation
from ..block import (
    Block,
    Interface,
    Stream,
    create_data_register,
    create_stream_signature,
    create_wire,
    is_transfer,
)
from ..memory import Memory
from .uart import Uart

_HEADER_BYTES = 2  # the sequence number and the operation


class CrcProcessor(Protocol):
    """The static type of `amaranth.lib.crc.Processor`, for which there are no type stubs."""

    start: Signal
    valid: Signal
    data: Signal
    crc: Signal
    match_detected: Signal

    def elaborate(self, platform: object) -> Module: ...


def create_crc_processor() -> CrcProcessor:
    """Return a processor for the CRC-32 of zlib and Ethernet that accepts one byte per cycle."""
    return cast(CrcProcessor, CRC32_ISO_HDLC(data_width=8).create())


class Request(Interface, Protocol):
    """One request, from `start` until a cycle with `finish` high, in which `outcome` is sampled.

    `arguments_exhausted` is high when no argument byte remains. `reply_data` is appended to the
    reply in each cycle with `reply_valid` high.
    """

    start: Signal
    operation: Signal
    arguments: Stream
    arguments_exhausted: Signal
    reply_valid: Signal
    reply_data: Signal
    finish: Signal
    outcome: Signal


def create_request_signature() -> wiring.Signature:
    """Return the signature of a `Request`, with the directions of the `Link`."""
    outputs = {
        "start": Out(1),
        "operation": Out(8),
        "arguments": Out(create_stream_signature(data=8)),
    }
    inputs = {"reply_valid": In(1), "reply_data": In(8), "finish": In(1), "outcome": In(8)}
    return wiring.Signature(outputs | {"arguments_exhausted": Out(1)} | inputs)


class Link(Block):
    """Issue each complete frame with a valid CRC on `request` once, and transmit its reply.

    `rx` is ignored until the reply has been sent. A request with the same sequence number as the
    previous one is not executed again; the previous reply is retransmitted.
    """

    rx: Signal
    tx: Signal
    busy: Signal
    request: Request

    def __init__(self, *, divisor: int) -> None:
        self.divisor = divisor
        line = {"rx": In(1, init=1), "tx": Out(1, init=1), "busy": Out(1)}
        super().__init__(line | {"request": Out(create_request_signature())})

    def build(self, m: Module) -> None:
        request = self.request
        m.submodules.uart = uart = Uart(divisor=self.divisor)
        m.submodules.crc32 = crc = create_crc_processor()
        # The request is in the lower half, and the reply in the upper.
        m.submodules.ram = ram = Memory(role="frame", width=8, depth=512, two_port=True)
        m.d.comb += [uart.rx.eq(self.rx), self.tx.eq(uart.tx)]

        request_size, read_index, reply_size = (
            create_data_register(name, 8) for name in ("request_size", "read_index", "reply_size")
        )
        sequence_number, last_sequence, current_byte = (
            create_data_register(name, 8)
            for name in ("sequence_number", "last_sequence", "current_byte")
        )
        operation, crc_byte_count = (
            create_data_register("operation", 8),
            create_data_register("crc_byte_count", 3),
        )
        escaped, fetched, argument_valid, has_last_reply = (
            Signal(name=name) for name in ("escaped", "fetched", "argument_valid", "has_last_reply")
        )
        m.d.comb += [crc.data.eq(current_byte), request.operation.eq(operation), self.busy.eq(1)]
        m.d.comb += [request.arguments.data.eq(current_byte), ram.wdata.eq(current_byte)]
        m.d.comb += [ram.addr.eq(read_index), ram.waddr.eq(Cat(reply_size, 1))]

        def append_reply(value: ValueLike, enable: ValueLike) -> None:
            m.d.comb += [ram.we.eq(enable), ram.wdata.eq(value)]
            m.d.sync += reply_size.eq(reply_size + enable)

        def send_byte(value: ValueLike, next_state: str) -> None:
            m.d.comb += [uart.i.valid.eq(1), uart.i.data.eq(value)]
            with m.If(uart.i.ready):
                m.next = next_state

        with m.FSM():
            with m.State("RESTART"):
                m.d.comb += crc.start.eq(1)
                m.d.sync += [request_size.eq(0), escaped.eq(0)]
                m.next = "RECEIVE"
            with m.State("RECEIVE"):
                m.d.comb += self.busy.eq(~uart.i.ready)
                with m.If(uart.received):
                    m.d.sync += escaped.eq(uart.data == ESCAPE)
                    unescaped_byte = Mux(uart.data == ESCAPED[END], END, ESCAPE)
                    m.d.sync += current_byte.eq(Mux(escaped, unescaped_byte, uart.data))
                    with m.If(uart.data == END):
                        m.next = "CHECK_FRAME"
                    with m.Elif(request_size == FRAME_BYTES):
                        m.next = "RESTART"
                    with m.Elif(uart.data != ESCAPE):
                        m.next = "STORE_BYTE"
            with m.State("STORE_BYTE"):
                m.d.comb += [crc.valid.eq(1), ram.we.eq(1), ram.waddr.eq(request_size)]
                m.d.sync += request_size.eq(request_size + 1)
                with m.If(request_size == 0):
                    m.d.sync += sequence_number.eq(current_byte)
                with m.If(request_size == 1):
                    m.d.sync += operation.eq(current_byte)
                m.next = "RECEIVE"
            with m.State("CHECK_FRAME"):
                m.d.sync += [
                    read_index.eq(_HEADER_BYTES),
                    request_size.eq(request_size - _HEADER_BYTES - CRC_BYTES),
                ]
                m.next = "RESTART"
                with m.If(crc.match_detected & (request_size >= _HEADER_BYTES + CRC_BYTES)):
                    m.next = "CHECK_SEQUENCE"
            with m.State("CHECK_SEQUENCE"):
                with m.If(
                    has_last_reply
                    & (sequence_number == last_sequence)
                    & (operation != Operation.HELLO.value)
                ):
                    m.next = "SEND_START"
                with m.Else():
                    m.d.sync += [
                        has_last_reply.eq(1),
                        last_sequence.eq(sequence_number),
                        reply_size.eq(0),
                    ]
                    m.next = "START"
            with m.State("START"):
                append_reply(sequence_number, 1)
                m.d.comb += request.start.eq(1)
                m.d.sync += [fetched.eq(0), argument_valid.eq(0)]
                m.next = "EXECUTE"
            with m.State("EXECUTE"):  # `request_size` now counts the remaining arguments
                m.d.comb += ram.en.eq(~fetched & ~argument_valid & (request_size != 0))
                m.d.sync += [fetched.eq(ram.en), argument_valid.eq(argument_valid | fetched)]
                with m.If(fetched):
                    m.d.sync += [current_byte.eq(ram.rdata), read_index.eq(read_index + 1)]
                with m.If(is_transfer(request.arguments)):
                    m.d.sync += [argument_valid.eq(0), request_size.eq(request_size - 1)]
                m.d.comb += request.arguments.valid.eq(argument_valid)
                append_reply(
                    Mux(request.finish, request.outcome, request.reply_data),
                    request.reply_valid | request.finish,
                )
                with m.If(request.finish):
                    m.next = "APPEND_COUNT"
            with m.State("APPEND_COUNT"):
                append_reply(request_size, 1)
                m.next = "SEND_START"
            with m.State("SEND_START"):
                m.d.comb += crc.start.eq(1)
                m.d.sync += [read_index.eq(0), crc_byte_count.eq(0)]
                send_byte(END, "NEXT_BYTE")
            with m.State("NEXT_BYTE"):
                m.d.comb += [ram.en.eq(read_index != reply_size), ram.addr.eq(Cat(read_index, 1))]
                m.next = "FETCH"
                with m.If(read_index == reply_size):
                    # Feeding the CRC register its own low byte shifts it right by one byte.
                    m.d.sync += [current_byte.eq(~crc.crc), crc_byte_count.eq(crc_byte_count + 1)]
                    m.next = "UPDATE_CRC"
                    with m.If(crc_byte_count == CRC_BYTES):
                        m.next = "SEND_END"
            with m.State("FETCH"):
                m.d.sync += [current_byte.eq(ram.rdata), read_index.eq(read_index + 1)]
                m.next = "UPDATE_CRC"
            with m.State("UPDATE_CRC"):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += current_byte.eq(Mux(crc_byte_count == 0, current_byte, ~current_byte))
                m.next = "SEND_BYTE"
            with m.State("SEND_BYTE"):
                needs_escape = create_wire(
                    m, "needs_escape", (current_byte == END) | (current_byte == ESCAPE)
                )
                with m.If(needs_escape):
                    send_byte(ESCAPE, "SEND_ESCAPED")
                with m.Else():
                    send_byte(current_byte, "NEXT_BYTE")
            with m.State("SEND_ESCAPED"):
                send_byte(Mux(current_byte == END, ESCAPED[END], ESCAPED[ESCAPE]), "NEXT_BYTE")
            with m.State("SEND_END"):
                send_byte(END, "RESTART")
        m.d.comb += request.arguments_exhausted.eq(request_size == 0)
