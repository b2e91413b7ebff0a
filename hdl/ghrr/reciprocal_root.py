"""The reciprocal square root."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ...golden.ghrr.fixed import GUARD_BITS, ROOT_SCALE
from ..block import Block, Stream, create_data_register, create_stream_signature, create_wire


def get_exponent_bits(square_bits: int) -> int:
    """Return the width of the result's exponent, for a square of `square_bits` bits."""
    return ((square_bits + 1) // 2).bit_length()


class ReciprocalRoot(Block):
    """Compute 1 / sqrt(`square`) as `root` / 2^(16 + `exponent`). `root` is 0 if `square` is 0.

    With x the leading 18 bits of `square`, `root` is the largest r with r * r * x <= 2^50. Each
    iteration determines one bit, with additions only. 1 result every 21 cycles.
    """

    i: Stream
    o: Stream

    def __init__(self, *, square_bits: int) -> None:
        result = create_stream_signature(root=GUARD_BITS, exponent=get_exponent_bits(square_bits))
        super().__init__({"i": In(create_stream_signature(square=square_bits)), "o": Out(result)})

    def build(self, m: Module) -> None:
        i, o, bits = self.i, self.o, ROOT_SCALE + 3
        exponent = Signal.like(o.exponent)
        for power in range((len(i.square) + 1) // 2):
            with m.If(i.square[2 * power :].any()):
                m.d.comb += exponent.eq(power + 1)

        # Setting bit k of r adds 2^(k+1) r x (`linear_term`) and 4^k x (`quadratic_term`) to r r x.
        remainder, linear_term = (
            create_data_register("remainder", bits),
            create_data_register("linear_term", bits + 1),
        )
        quadratic_term, root = (
            create_data_register("quadratic_term", bits),
            create_data_register("root_q", GUARD_BITS),
        )
        exponent_q, is_zero = (
            create_data_register("exponent_q", len(exponent)),
            create_data_register("is_zero", 1),
        )
        iteration = Signal(range(GUARD_BITS))
        trial_remainder = create_wire(
            m, "trial_remainder", remainder - linear_term - quadratic_term
        )
        root_bit = create_wire(m, "root_bit", ~trial_remainder[-1] & ~is_zero)
        m.d.comb += [o.root.eq(root), o.exponent.eq(exponent_q)]

        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [exponent_q.eq(exponent), is_zero.eq(i.square == 0)]
                with m.If(i.valid):
                    m.next = "SCALE"
            with m.State("SCALE"):
                mantissa = create_wire(
                    m, "mantissa", (i.square << GUARD_BITS >> (exponent_q << 1))[:GUARD_BITS]
                )
                m.d.comb += i.ready.eq(1)
                m.d.sync += [remainder.eq(2**ROOT_SCALE), linear_term.eq(0), iteration.eq(0)]
                m.d.sync += quadratic_term.eq(mantissa << 2 * (GUARD_BITS - 1))
                m.next = "ITERATE"
            with m.State("ITERATE"):
                m.d.sync += [root.eq(Cat(root_bit, root)), iteration.eq(iteration + 1)]
                m.d.sync += [
                    linear_term.eq(linear_term >> 1),
                    quadratic_term.eq(quadratic_term >> 2),
                ]
                with m.If(root_bit):
                    m.d.sync += [
                        remainder.eq(trial_remainder),
                        linear_term.eq((linear_term >> 1) + quadratic_term),
                    ]
                with m.If(iteration == GUARD_BITS - 1):
                    m.next = "OUTPUT"
            with m.State("OUTPUT"):
                m.d.comb += o.valid.eq(1)
                with m.If(o.ready):
                    m.next = "IDLE"
