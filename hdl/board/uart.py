"""A serial port: 8 data bits, no parity and 1 stop bit."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_data_register, create_stream_signature, is_transfer


class Uart(Block):
    """Transmit the bytes of `i` on `tx`, and receive bytes on `rx`, at `divisor` cycles per bit.

    `received` is high for one cycle when `data` holds a new byte.
    """

    rx: Signal
    tx: Signal
    received: Signal
    data: Signal
    i: Stream

    def __init__(self, *, divisor: int) -> None:
        self.divisor = divisor
        line = {"rx": In(1, init=1), "tx": Out(1, init=1)}
        super().__init__(
            line | {"received": Out(1), "data": Out(8), "i": In(create_stream_signature(data=8))}
        )

    def _build_receiver(self, m: Module) -> None:
        rx_synchroniser = Signal(init=1)
        rx_level = Signal(init=1)
        m.d.sync += [rx_synchroniser.eq(self.rx), rx_level.eq(rx_synchroniser), self.received.eq(0)]
        bit_timer, bits_remaining = (
            create_data_register("rx_bit_timer", range(self.divisor)),
            Signal(4, name="rx_bits_remaining"),
        )
        with m.If(bits_remaining == 0):
            m.d.sync += bit_timer.eq(self.divisor // 2 - 1)  # to the middle of the start bit
            with m.If(~rx_level):
                m.d.sync += bits_remaining.eq(10)
        with m.Elif(bit_timer != 0):
            m.d.sync += bit_timer.eq(bit_timer - 1)
        with m.Else():
            m.d.sync += [bit_timer.eq(self.divisor - 1), bits_remaining.eq(bits_remaining - 1)]
            with m.If((bits_remaining == 10) & rx_level):  # a glitch, not a start bit
                m.d.sync += bits_remaining.eq(0)
            with m.Elif(bits_remaining == 1):
                m.d.sync += self.received.eq(rx_level)
            with m.Else():
                m.d.sync += self.data.eq(Cat(self.data[1:], rx_level))

    def _build_transmitter(self, m: Module) -> None:
        bit_timer, bits_remaining = (
            create_data_register("tx_bit_timer", range(self.divisor)),
            Signal(4, name="tx_bits_remaining"),
        )
        shift_register = create_data_register("tx_shift_register", 8)
        m.d.comb += self.i.ready.eq(bits_remaining == 0)
        with m.If(is_transfer(self.i)):
            m.d.sync += [self.tx.eq(0), shift_register.eq(self.i.data), bits_remaining.eq(10)]
            m.d.sync += bit_timer.eq(self.divisor - 1)
        with m.Elif(bit_timer != 0):
            m.d.sync += bit_timer.eq(bit_timer - 1)
        with m.Elif(bits_remaining != 0):
            m.d.sync += [
                self.tx.eq(shift_register[0]),
                shift_register.eq(Cat(shift_register[1:], 1)),
                bits_remaining.eq(bits_remaining - 1),
            ]
            m.d.sync += bit_timer.eq(self.divisor - 1)

    def build(self, m: Module) -> None:
        self._build_receiver(m)
        self._build_transmitter(m)
