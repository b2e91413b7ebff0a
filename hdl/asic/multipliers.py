"""The ASIC version of `Products`: one tree of full adders for each sum.

Each value of `b` is recoded once into radix-4 digits, which all its products share. A digit selects
a partial product of `a` with one gate per bit, which halves the number of adders. The individual
products are never computed.
"""

import itertools
from typing import NamedTuple

from ..products import Products, Term
from .bit_heap import BitHeap, NetlistBuilder, concatenate_bits
from .technology import FullAdder


class _Digit(NamedTuple):
    """A radix-4 digit of -1, 0, 1 or 2, as one-hot nets; none is high for 0.

    In the top digit, `one` and `two` give the magnitude and `minus` the sign.
    """

    one: str
    two: str
    minus: str
    is_top: bool


def _get_value_bits(name: str, index: int, bits: int, extended_bits: int) -> list[str]:
    """Return the bits of signed value `index` in the word `name`, extended to `extended_bits`."""
    return [f"{name}[{index * bits + min(k, bits - 1)}]" for k in range(extended_bits)]


def _recode_radix4(builder: NetlistBuilder, block: Products, index: int) -> list[_Digit]:
    lower_digit_count = (block.b_bits - 1) // 2
    width = 2 * lower_digit_count + 3
    # Adding 1 to each lower digit maps it to an unsigned pair of bits.
    value = concatenate_bits(_get_value_bits("b", index, block.b_bits, width))
    biased = builder.add_wire("biased", f"{value} + {width}'d{4**lower_digit_count // 3}", width)
    one_hot_bits = [
        f"{biased}[{2 * k + 1}:{2 * k}] == 2'd{code}"
        for k in range(lower_digit_count)
        for code in (2, 3, 0)
    ]
    low, middle, sign = (f"{biased}[{2 * lower_digit_count + k}]" for k in range(3))
    digit_bits = builder.add_register(
        "digits", [*one_hot_bits, low, f"{middle} & ~{low}", sign], "load[0]"
    )
    return [
        _Digit(*digit_bits[3 * k : 3 * k + 3], is_top=k == lower_digit_count)
        for k in range(lower_digit_count + 1)
    ]


def _add_partial_product(
    builder: NetlistBuilder, a: list[str], digit: _Digit, negative: bool
) -> str:
    """Return a wire for `digit` times `a`, negated if `negative`.

    It is 1 less than the exact value unless it is `a` or twice `a` without inversion.
    """
    once, twice = concatenate_bits(a), concatenate_bits(["1'b0", *a[:-1]])
    one, two, minus = (f"{{{len(a)}{{{line}}}}}" for line in digit[:3])
    if digit.is_top:
        value = f"{'~' * negative}({minus} ^ ({one} & {once} | {two} & {twice}))"
    else:  # the selecting gate is an inverting one
        positive_sign, negative_sign = ("", "~") if negative else ("~", "")
        positive_rows = f"{one} & {positive_sign}{once} | {two} & {positive_sign}{twice}"
        value = f"~({positive_rows} | {minus} & {negative_sign}{once})"
    return builder.add_wire("partial_product", value, len(a))


def _add_correction_bit(builder: NetlistBuilder, digit: _Digit, negative: bool) -> str:
    """Return a wire that is high when the partial product is 1 less than the exact value."""
    if digit.is_top:
        return builder.add_wire("correction", "~" * negative + digit.minus)
    return builder.add_wire(
        "correction", f"~{digit.minus}" if negative else f"~({digit.one} | {digit.two})"
    )


def _add_square(heap: BitHeap, value: list[str], negative: bool) -> None:
    for k, bit in enumerate(value):
        heap.add_bit(2 * k, bit, negative=negative)
    for (i, x), (j, y) in itertools.combinations(enumerate(value), 2):
        bit_product = heap.builder.add_wire("bit_product", f"{x} & {y}")
        heap.add_bit(i + j + 1, bit_product, negative=negative ^ (j == len(value) - 1))


def format_products_body(block: Products, adder: FullAdder) -> list[str]:
    """Return the Verilog statements of `block`, whose outputs must be declared as registers."""
    builder, has_product_stage = NetlistBuilder(adder), len(block.load) > 2
    b_indices = {term.b for sum_terms in block.terms for term in sum_terms if term.a is not None}
    digits = {index: _recode_radix4(builder, block, index) for index in sorted(b_indices)}
    corrections: dict[tuple[tuple[int, bool], ...], BitHeap] = {}

    def add_term(heap: BitHeap, term: Term) -> None:
        if term.a is None:
            value = _get_value_bits("b", term.b, block.b_bits, block.b_bits)
            return _add_square(heap, builder.add_register("b_q", value, "load[0]"), term.negative)
        word_index, value_index = divmod(term.a, block.values_per_word)
        a = _get_value_bits(f"a_{word_index}", value_index, block.a_bits, block.a_bits + 1)
        for digit_index, digit in enumerate(digits[term.b]):
            row = _add_partial_product(builder, a, digit, term.negative)
            for k in range(len(a)):
                heap.add_bit(2 * digit_index + k, f"{row}[{k}]", negative=k == len(a) - 1)

    for sum_index, sum_terms in enumerate(block.terms):
        heap = BitHeap(builder, block.sum_bits)
        for term in sum_terms:
            add_term(heap, term)
        # The first stage also fans out the digits, so it gets at most half of the adder levels.
        first_stage_delay = heap.depth / 2
        # The corrections depend only on `b`, so sums with the same use of `b` share them.
        b_usage = tuple((term.b, term.negative) for term in sum_terms if term.a is not None)
        heaps = [heap]
        if b_usage not in corrections:
            heaps.append(corrections.setdefault(b_usage, BitHeap(builder, block.sum_bits)))
            for index, negative in b_usage:
                for k, digit in enumerate(digits[index]):
                    corrections[b_usage].add_bit(
                        2 * k, _add_correction_bit(builder, digit, negative)
                    )
        for stage_heap in heaps:
            stage_heap.reduce(first_stage_delay)
            if has_product_stage:
                stage_heap.add_pipeline_stage("load[1]")
        heap.add_heap(corrections[b_usage])
        if len(block.load) > 3:  # the carry chain gets a separate stage
            heap.reduce_to_two_rows()
            heap.add_pipeline_stage("load[2]")
        last_enable = f"load[{len(block.load) - 1}]"
        assignment = f"sums_{sum_index} <= {heap.format_sum()};"
        builder.lines.append(f"always @(posedge clk) if ({last_enable}) {assignment}")
    return builder.lines
