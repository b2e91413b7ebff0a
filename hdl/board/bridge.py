"""Execution of the host's serial requests on a core's AXI ports."""

import abc
from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Signal, ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.frames import MAX_DATA_BYTES, TIMEOUT_CYCLES, Operation, Outcome
from ...host.packets import BEAT_BITS
from ..block import Block, create_data_register, create_mux, create_wire
from ..bus.axi import (
    Axi,
    AxiLite,
    AxiStream,
    create_axi_lite_signature,
    create_axi_read_members,
    create_axi_stream_signature,
    create_axi_write_members,
)
from .link import Request, create_crc_processor, create_request_signature

_OPERAND_BYTES = 8


class Bridge(Block):
    """Execute the common requests: reset and identify it, and access its registers."""

    request: Request
    m_axil: AxiLite
    reset: Signal

    def __init__(
        self,
        identification: bytes,
        class_write_addresses: Sequence[int],
        members: dict[str, wiring.Member],
    ) -> None:
        """Create the bridge.

        Args:
            identification: The reply to a HELLO request.
            class_write_addresses: The registers whose writes modify the class memory.
            members: The subclass's additional ports.
        """
        self.identification, self.class_write_addresses = identification, class_write_addresses
        common_members = {
            "request": In(create_request_signature()),
            "m_axil": Out(create_axi_lite_signature()),
            "reset": Out(1),
        }
        super().__init__(common_members | members)

    @abc.abstractmethod
    def get_entry_states(self) -> dict[Operation, str]:
        """Return the first state of each operation that the subclass implements."""

    @abc.abstractmethod
    def build_states(self, m: Module) -> None:
        """Add the subclass's states to the state machine that is being built in `m`."""

    def finish_request(self, m: Module, outcome: ValueLike) -> None:
        """End the current request with the status `outcome`."""
        m.d.sync += self._outcome.eq(outcome)
        m.next = "FINISH"

    def _build_register_states(self, m: Module, classes_modified: Signal) -> None:
        bus = self.m_axil
        m.d.comb += [bus.awaddr.eq(self.address), bus.araddr.eq(self.address)]
        m.d.comb += [bus.wdata.eq(self.value), bus.wstrb.eq(0b1111)]
        m.d.comb += [bus.bready.eq(1), bus.rready.eq(1)]
        with m.State("ACCESS"):
            write = create_wire(m, "write", self.request.operation == Operation.WRITE.value)
            m.d.sync += [bus.awvalid.eq(write), bus.wvalid.eq(write), bus.arvalid.eq(~write)]
            m.next = "RESPONSE"
        with m.State("RESPONSE"):
            for channel in ("aw", "w", "ar"):
                with m.If(getattr(bus, f"{channel}ready")):
                    m.d.sync += getattr(bus, f"{channel}valid").eq(0)
            with m.If((bus.bvalid & bus.bresp[1]) | (bus.rvalid & bus.rresp[1])):
                self.finish_request(m, Outcome.REFUSED.value)
            with m.Elif(bus.bvalid):
                with m.If(
                    Cat(
                        Const(0), *(bus.awaddr == address for address in self.class_write_addresses)
                    ).any()
                ):
                    m.d.sync += classes_modified.eq(1)
                self.finish_request(m, Outcome.DONE.value)
            with m.Elif(bus.rvalid):
                m.d.sync += self.value.eq(bus.rdata)
                m.next = "REPLY_VALUE"
            with m.Elif(self.timed_out):
                self.finish_request(m, Outcome.STALLED.value)

    def build(self, m: Module) -> None:
        request, arguments = self.request, self.request.arguments
        self.address, self.value = (
            create_data_register("address", 32),
            create_data_register("value", 32),
        )
        self.index, self._outcome = (
            create_data_register("index", 8),
            create_data_register("outcome", 3),
        )
        elapsed_cycles = create_data_register("elapsed_cycles", TIMEOUT_CYCLES.bit_length())
        classes_modified = Signal()
        self.timed_out = create_wire(m, "timed_out", elapsed_cycles[-1])
        m.d.sync += [
            elapsed_cycles.eq(Mux(request.start, 0, elapsed_cycles + ~self.timed_out)),
            self.reset.eq(0),
        ]
        m.d.comb += request.outcome.eq(self._outcome)
        states = (
            dict.fromkeys((Operation.READ, Operation.WRITE), "ACCESS") | self.get_entry_states()
        )

        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += self.index.eq(0)
                with m.If(request.start & (request.operation == Operation.HELLO.value)):
                    m.d.sync += self.reset.eq(1)
                    m.d.sync += [
                        getattr(self.m_axil, f"{channel}valid").eq(0)
                        for channel in ("aw", "w", "ar")
                    ]
                    m.next = "IDENTIFY"
                with m.Elif(request.start & request.operation.matches("000001--")):
                    m.next = "DISPATCH"  # operations that carry symbols have no operands
                with m.Elif(request.start):
                    m.next = "OPERANDS"
            with m.State("IDENTIFY"):
                identification_bytes = [Const(byte, 8) for byte in self.identification]
                m.d.comb += [
                    request.reply_valid.eq(1),
                    request.reply_data.eq(
                        create_mux(m, "identification_byte", self.index, identification_bytes)
                    ),
                ]
                m.d.sync += self.index.eq(self.index + 1)
                with m.If(self.index == len(identification_bytes) - 1):
                    self.finish_request(
                        m, Mux(classes_modified, Outcome.ALTERED.value, Outcome.DONE.value)
                    )
            with m.State("OPERANDS"):
                with m.If(self.index == _OPERAND_BYTES):
                    m.next = "DISPATCH"
                with m.Elif(request.arguments_exhausted):
                    self.finish_request(m, Outcome.REFUSED.value)
                with m.Elif(arguments.valid):
                    m.d.comb += arguments.ready.eq(1)
                    m.d.sync += self.address.eq(Cat(self.address[8:], self.value[:8]))
                    m.d.sync += self.value.eq(Cat(self.value[8:], arguments.data))
                    m.d.sync += self.index.eq(self.index + 1)
            with m.State("DISPATCH"):
                m.d.sync += self.index.eq(0)
                self.finish_request(m, Outcome.REFUSED.value)
                for operation, state in states.items():
                    with m.If(request.operation == operation.value):
                        m.next = state
            self._build_register_states(m, classes_modified)
            self.build_states(m)
            with m.State("REPLY_VALUE"):
                m.d.comb += [request.reply_valid.eq(1), request.reply_data.eq(self.value)]
                m.d.sync += [self.value.eq(self.value >> 8), self.index.eq(self.index + 1)]
                with m.If(self.index[:2].all()):
                    self.finish_request(m, Outcome.DONE.value)
            with m.State("FINISH"):
                m.d.comb += request.finish.eq(1)
                m.next = "IDLE"


class StreamBridge(Bridge):
    """The bridge to a stream engine: it also sends symbols and reads result packets."""

    m_axis: AxiStream
    s_axis: AxiStream

    def __init__(self, identification: bytes, class_write_addresses: Sequence[int]) -> None:
        symbols = Out(create_axi_stream_signature(data_bits=8, keep=True))
        packets = In(create_axi_stream_signature(data_bits=BEAT_BITS, keep=False))
        super().__init__(
            identification, class_write_addresses, {"m_axis": symbols, "s_axis": packets}
        )

    def get_entry_states(self) -> dict[Operation, str]:
        send_states = dict.fromkeys((Operation.SEND, Operation.FINISH, Operation.ASK), "SEND")
        return send_states | {Operation.COLLECT: "COLLECT"}

    def build_states(self, m: Module) -> None:
        request, arguments = self.request, self.request.arguments
        symbols, results = self.m_axis, self.s_axis
        # TVALID stays high until the transfer, as AXI requires, even after the request ends.
        with m.State("SEND"):
            with m.If(symbols.tvalid):
                with m.If(self.timed_out):
                    self.finish_request(m, Outcome.STALLED.value)
            with m.Elif(arguments.valid):
                m.d.comb += arguments.ready.eq(1)
                m.d.sync += [
                    symbols.tvalid.eq(1),
                    symbols.tkeep.eq(1),
                    symbols.tdata.eq(arguments.data),
                ]
            with m.Elif(request.arguments_exhausted):
                with m.If(request.operation != Operation.SEND.value):
                    m.d.sync += [symbols.tvalid.eq(1), symbols.tkeep.eq(0)]
                self.finish_request(m, Outcome.DONE.value)
                with m.If(request.operation == Operation.ASK.value):
                    m.next = "COLLECT"
        with m.State("COLLECT"):
            with m.If(self.index == MAX_DATA_BYTES):
                self.finish_request(m, Outcome.PENDING.value)
            with m.Elif(results.tvalid):
                beat_bytes = [results.tdata.word_select(k, 8) for k in range(BEAT_BITS // 8)]
                m.d.sync += self.value[:8].eq(
                    create_mux(m, "beat_byte", self.index[:3], beat_bytes)
                )
                m.next = "REPLY_BEAT_BYTE"
            with m.Elif(self.timed_out):
                self.finish_request(m, Outcome.PENDING.value)
        with m.State("REPLY_BEAT_BYTE"):
            m.d.comb += [request.reply_valid.eq(1), request.reply_data.eq(self.value)]
            m.d.comb += results.tready.eq(self.index[:3].all())
            m.d.sync += self.index.eq(self.index + 1)
            m.next = "COLLECT"
            with m.If(results.tready & results.tlast):
                self.finish_request(m, Outcome.DONE.value)

    def build(self, m: Module) -> None:
        with m.If(self.m_axis.tready | self.reset):
            m.d.sync += self.m_axis.tvalid.eq(0)
        m.d.comb += self.m_axis.tlast.eq(~self.m_axis.tkeep)
        super().build(m)


class JobBridge(Bridge):
    """The bridge to a job engine: it also accesses memory bytewise and waits for the interrupt."""

    m_axi: Axi
    irq: Signal

    def __init__(self, identification: bytes) -> None:
        memory = Out(wiring.Signature(create_axi_write_members(8) | create_axi_read_members(8)))
        super().__init__(identification, (), {"m_axi": memory, "irq": In(1)})

    def get_entry_states(self) -> dict[Operation, str]:
        memory_states = dict.fromkeys(
            (Operation.STORE, Operation.LOAD, Operation.CHECKSUM), "NEXT_BYTE"
        )
        return memory_states | {Operation.WAIT: "WAIT"}

    def build_states(self, m: Module) -> None:
        request, arguments, bus, crc = self.request, self.request.arguments, self.m_axi, self._crc
        is_store, is_load = (
            request.operation == operation.value for operation in (Operation.STORE, Operation.LOAD)
        )
        with m.State("NEXT_BYTE"):  # `value` counts the remaining bytes
            with m.If((self.value == 0) & (is_store | is_load)):
                self.finish_request(m, Outcome.DONE.value)
            with m.Elif(self.value == 0):
                m.d.sync += self.value.eq(crc.crc)
                m.next = "REPLY_VALUE"
            with m.Elif((is_store & request.arguments_exhausted) | (self.index == MAX_DATA_BYTES)):
                self.finish_request(m, Outcome.REFUSED.value)
            with m.Elif(~is_store | arguments.valid):
                m.d.sync += [bus.awvalid.eq(is_store), bus.arvalid.eq(~is_store)]
                m.next = "TRANSFER_BYTE"
        with m.State("TRANSFER_BYTE"):
            with m.If(bus.awready | bus.arready):
                m.d.sync += [bus.awvalid.eq(0), bus.arvalid.eq(0)]
            with m.If(bus.bvalid | bus.rvalid):
                m.d.comb += [arguments.ready.eq(is_store), crc.valid.eq(1)]
                m.d.comb += [request.reply_valid.eq(is_load), request.reply_data.eq(bus.rdata)]
                m.d.sync += [self.address.eq(self.address + 1), self.value.eq(self.value - 1)]
                m.d.sync += self.index.eq(self.index + is_load)
                m.next = "NEXT_BYTE"
                with m.If(Mux(is_store, bus.bresp, bus.rresp)[1]):
                    self.finish_request(m, Outcome.REFUSED.value)
        with m.State("WAIT"):
            with m.If(self.irq | self.timed_out):
                self.finish_request(m, Mux(self.irq, Outcome.DONE.value, Outcome.PENDING.value))

    def build(self, m: Module) -> None:
        bus = self.m_axi
        m.submodules.crc32 = self._crc = create_crc_processor()
        super().build(m)
        m.d.comb += [self._crc.start.eq(self.request.start), self._crc.data.eq(bus.rdata)]
        m.d.comb += [bus.awaddr.eq(self.address), bus.araddr.eq(self.address)]
        m.d.comb += [bus.wvalid.eq(bus.awvalid), bus.wdata.eq(self.request.arguments.data)]
        m.d.comb += [signal.eq(1) for signal in (bus.wstrb, bus.wlast, bus.bready, bus.rready)]
