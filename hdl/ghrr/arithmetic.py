"""Packing, unpacking and saturation of the signed values in a word."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, Value

from ...golden.ghrr.fixed import get_max_value
from ..block import create_wire


def unpack_signed(word: Value, bits: int, count: int | None = None) -> list[Value]:
    """Return the first `count` signed `bits`-bit values of `word`. The default is all of them."""
    return [word[k * bits :][:bits].as_signed() for k in range(count or len(word) // bits)]


def pack_signed(values: Sequence[Value], bits: int) -> Value:
    """Concatenate signed `values`, each truncated or sign-extended to `bits` bits."""
    return Cat(Cat(value, value[-1].replicate(bits))[:bits] for value in values)


def saturate(m: Module, name: str, value: Value, bits: int) -> Value:
    """Return a wire called `name` with the signed `value` saturated to ±(2^(bits-1) - 1)."""
    max_value, exact = get_max_value(bits), create_wire(m, f"{name}_exact", value)
    is_negative, upper_bits = exact[-1], exact[bits - 1 :]
    out_of_range = Mux(is_negative, ~upper_bits.all() | (exact[: bits - 1] == 0), upper_bits.any())
    return create_wire(
        m,
        name,
        Mux(out_of_range, Mux(is_negative, -max_value, max_value), exact)[:bits].as_signed(),
    )
