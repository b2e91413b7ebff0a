"""Discarding a stream engine's unfinished work without breaking an AXI4-Stream handshake."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ...host.packets import RESET_SEQUENCE_BITS
from ...host.registers import WORD_BITS
from ..block import Block, is_transfer
from .register_bank import RegisterPort, create_register_port_signature


class SoftReset(Block):
    """Raise `active` from a write to `request` until the reset marker is transferred.

    `marker_valid` rises after a cycle with `input_valid` and `output_valid` both low, and holds
    until `output_ready`. `request.rdata` is the reset's sequence number, modulo 256. A write
    waits while `blocked` is high, and one while `active` is high joins the reset in progress.
    """

    request: RegisterPort
    blocked: Signal
    input_valid: Signal
    output_valid: Signal
    output_ready: Signal
    active: Signal
    marker_valid: Signal

    def __init__(self) -> None:
        inputs = ("blocked", "input_valid", "output_valid", "output_ready")
        super().__init__(
            {
                "request": In(create_register_port_signature(WORD_BITS)),
                **dict.fromkeys(inputs, In(1)),
                "active": Out(1),
                "marker_valid": Out(1),
            }
        )

    def build(self, m: Module) -> None:
        request = self.request
        sequence_number = Signal(RESET_SEQUENCE_BITS)
        m.d.comb += [request.ready.eq(~self.blocked), request.rdata.eq(sequence_number)]
        with m.If(self.marker_valid):
            m.d.sync += self.marker_valid.eq(~self.output_ready)
            m.d.sync += self.active.eq(~self.output_ready)
        with m.Elif(self.active):
            m.d.sync += self.marker_valid.eq(~self.input_valid & ~self.output_valid)
        with m.Elif(is_transfer(request) & request.write):
            m.d.sync += [self.active.eq(1), sequence_number.eq(sequence_number + 1)]
