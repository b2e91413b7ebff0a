"""The AXI4-Lite subordinate that implements a core's registers."""

from typing import Any, Protocol

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.registers import ADDRESS_BITS, WORD_BITS, Register, RegisterKind, RegisterMap
from ..block import Block, Stream, create_data_register
from .axi import OKAY, SLVERR, AxiLite, create_axi_lite_signature


class RegisterPort(Stream, Protocol):
    """The static type of an interface that accesses a register in another block."""

    write: Signal
    wdata: Signal
    rdata: Signal


def create_register_port_signature(width: int) -> wiring.Signature:
    """Return the signature for accessing a `width`-bit register that another block implements.

    `valid`, `write` and `wdata` are stable until a cycle with `ready` high, in which `rdata` is
    sampled.
    """
    return wiring.Signature(
        {"valid": Out(1), "ready": In(1), "write": Out(1), "wdata": Out(width), "rdata": In(width)}
    )


class RegisterBank(Block):
    """Implement a register map on AXI4-Lite, one access at a time, alternating reads and writes.

    An access changes nothing and gets SLVERR if the address is unmapped, the register is read-only,
    the value is above its maximum, only some byte strobes are set, or the register is lockable and
    `locked` is high. A write with no strobes, which interconnects may issue, is ignored. `pause` is
    high during an access to a lockable port; the core must start no work then.
    """

    s_axil: AxiLite
    locked: Signal
    pause: Signal

    def __init__(self, registers: RegisterMap) -> None:
        self.registers = registers
        members = {"s_axil": In(create_axi_lite_signature()), "locked": In(1), "pause": Out(1)}
        for register in registers:
            if register.kind is RegisterKind.STATUS:
                members[register.name] = In(register.width)
            elif register.kind is RegisterKind.SETTING:
                members[register.name] = Out(register.width, init=register.reset)
            elif register.kind is RegisterKind.PORT:
                members[register.name] = Out(create_register_port_signature(register.width))
        super().__init__(members)

    def get_port(self, name: str) -> Any:
        """Return the `Signal` of the register `name`, or its `RegisterPort` if it is a port."""
        return getattr(self, name)

    def build(self, m: Module) -> None:
        bus = self.s_axil
        word_address = create_data_register("word_address", ADDRESS_BITS - 2)
        data = create_data_register("data", WORD_BITS)  # the write data, and later the read data
        strobes = create_data_register("strobes", WORD_BITS // 8)
        write = Signal()
        has_error = Signal()
        port_registers = [
            register for register in self.registers if register.kind is RegisterKind.PORT
        ]

        def get_word_address(register: Register) -> int:
            return self.registers.get_address(register.name) // 4

        is_allowed = Signal()
        is_port = Signal()
        read_value = Signal(WORD_BITS)
        with m.Switch(word_address):
            for register in self.registers:
                with m.Case(get_word_address(register)):
                    m.d.comb += read_value.eq(self._get_read_value(register))
                    m.d.comb += is_port.eq(register.kind is RegisterKind.PORT)
                    m.d.comb += is_allowed.eq(self._is_allowed(register, write, data, strobes))
        for register in port_registers:
            port = self.get_port(register.name)
            m.d.comb += [port.write.eq(write), port.wdata.eq(data)]
        m.d.comb += bus.rdata.eq(data)
        m.d.comb += [resp.eq(Mux(has_error, SLVERR, OKAY)) for resp in (bus.bresp, bus.rresp)]

        with m.FSM():
            with m.State("IDLE"):
                with m.If(bus.awvalid & bus.wvalid & ~(bus.arvalid & write)):
                    m.next = "ACCEPT_WRITE"
                with m.Elif(bus.arvalid):
                    m.next = "ACCEPT_READ"
            with m.State("ACCEPT_WRITE"):
                m.d.comb += [bus.awready.eq(1), bus.wready.eq(1)]
                m.d.sync += [write.eq(1), word_address.eq(bus.awaddr[2:])]
                m.d.sync += [data.eq(bus.wdata), strobes.eq(bus.wstrb)]
                m.next = "CHECK"
            with m.State("ACCEPT_READ"):
                m.d.comb += bus.arready.eq(1)
                m.d.sync += [write.eq(0), word_address.eq(bus.araddr[2:])]
                m.next = "CHECK"
            with m.State("CHECK"):
                m.d.sync += has_error.eq(0)
                m.next = "RESPOND"
                with m.If(write & (strobes == 0)):
                    pass
                with m.Elif(~is_allowed):
                    m.d.sync += [has_error.eq(1), data.eq(0)]
                with m.Elif(is_port):
                    m.next = "PORT"
                with m.Elif(~write):
                    m.d.sync += data.eq(read_value)
                with m.Else(), m.Switch(word_address):
                    for register in self.registers:
                        if register.kind is RegisterKind.SETTING:
                            with m.Case(get_word_address(register)):
                                m.d.sync += self.get_port(register.name).eq(data)
            with m.State("PORT"):
                unlocked = [
                    get_word_address(register)
                    for register in port_registers
                    if not register.lockable
                ]
                m.d.comb += self.pause.eq(~word_address.matches(*unlocked) if unlocked else 1)
                for register in port_registers:
                    port = self.get_port(register.name)
                    m.d.comb += port.valid.eq(word_address == get_word_address(register))
                    with m.If(port.valid & port.ready):
                        m.d.sync += data.eq(read_value)
                        m.next = "RESPOND"
            with m.State("RESPOND"):
                m.d.comb += [bus.bvalid.eq(write), bus.rvalid.eq(~write)]
                with m.If(Mux(write, bus.bready, bus.rready)):
                    m.next = "IDLE"

    def _get_read_value(self, register: Register) -> Value:
        if register.kind is RegisterKind.CONSTANT:
            return Const(register.reset or 0, WORD_BITS)
        port = self.get_port(register.name)
        return port.rdata if register.kind is RegisterKind.PORT else port

    def _is_allowed(self, register: Register, write: Value, data: Value, strobes: Value) -> Value:
        unlocked = ~self.locked if register.lockable else Const(1)
        can_read = unlocked if register.kind is RegisterKind.PORT else Const(1)
        if not register.writable:
            return ~write & can_read
        can_write = unlocked & strobes.all()
        if register.width < WORD_BITS:
            can_write &= data[register.width :] == 0
        if register.maximum < 2**register.width - 1:
            can_write &= data[: register.width] <= register.maximum
        return Mux(write, can_write, can_read)
