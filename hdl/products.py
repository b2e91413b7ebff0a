"""Sums of signed products. All wide multipliers of the cores are instances of this block."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth.hdl import Module, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from .block import Block, create_register, create_wire
from .lib.trees import create_adder_tree

_PRODUCTS_PER_PARTIAL_SUM = 8  # when the adder tree has two pipeline stages


class Term(NamedTuple):
    """One product in a sum.

    Attributes:
        a: The index of a value of `Products.a`, counted across all its words, or `None` to square
            the value of `b`.
        b: The index of a value of `Products.b`.
        negative: Whether the product is subtracted.
    """

    a: int | None
    b: int
    negative: bool = False


class Products(Block):
    """Compute exact sums of products of the signed values in `a` and `b`.

    `load[k]` enables pipeline stage k. Stage 0 samples `b`, and stage 1 samples `a`, which should
    come from a register. Latency 2 to 4 cycles. The ASIC version is a tree of full adders.
    """

    a: list[Signal]
    b: Signal
    load: Signal
    sums: list[Signal]

    def __init__(
        self, terms: Sequence[Sequence[Term]], *, bits: tuple[int, int], words: int, latency: int
    ) -> None:
        """Create the block.

        Args:
            terms: The terms of each sum.
            bits: The width of one value of `a`, and of one value of `b`.
            words: The number of words in `a`.
            latency: The number of pipeline stages.
        """
        self.terms, (self.a_bits, self.b_bits) = terms, bits
        all_terms = [term for sum_terms in terms for term in sum_terms]
        a_count = max(term.a or 0 for term in all_terms) + 1
        self.values_per_word = a_count // max(1, words)
        self.b_count = max(term.b for term in all_terms) + 1
        self.sum_bits = sum(bits) + (max(map(len, terms)) - 1).bit_length()
        members = {"a": In(self.values_per_word * self.a_bits).array(words)} if words else {}
        members |= {"b": In(self.b_count * self.b_bits), "load": In(latency)}
        super().__init__(members | {"sums": Out(signed(self.sum_bits)).array(len(terms))})

    def build(self, m: Module) -> None:
        b_register = create_register(m, "b_q", self.b, self.load[0])
        for sum_index, (sum_terms, result) in enumerate(zip(self.terms, self.sums, strict=True)):
            products: list[Value] = []
            for k, term in enumerate(sum_terms):
                a = b = b_register.word_select(term.b, self.b_bits).as_signed()
                if term.a is not None:
                    word_index, value_index = divmod(term.a, self.values_per_word)
                    a = self.a[word_index].word_select(value_index, self.a_bits).as_signed()
                name = f"product{sum_index}_{k}"
                has_product_stage = len(self.load) > 2
                product = (
                    create_register(m, name, a * b, self.load[1])
                    if has_product_stage
                    else create_wire(m, name, a * b)
                )
                products.append(-product if term.negative else product)
            if len(self.load) > 3:
                groups = [
                    products[k : k + _PRODUCTS_PER_PARTIAL_SUM]
                    for k in range(0, len(sum_terms), _PRODUCTS_PER_PARTIAL_SUM)
                ]
                sums = [
                    create_adder_tree(m, f"sum{sum_index}_{k}", part)
                    for k, part in enumerate(groups)
                ]
                products = [
                    create_register(m, f"partial_sum{sum_index}_{k}", part, self.load[2])
                    for k, part in enumerate(sums)
                ]
            exact_sum = create_adder_tree(m, f"sum{sum_index}", products)[: self.sum_bits]
            m.d.comb += result.eq(
                create_register(m, f"result{sum_index}", exact_sum, self.load[-1])
            )


def dot_products(*, count: int, bits: int, words: int) -> Products:
    """Return a block that computes the dot product of `b` with each word of `a`.

    Args:
        count: The number of values per word.
        bits: The width of each signed value.
        words: The number of words in `a`. With 0, the result is the dot product of `b` with itself.
    """
    dot_terms = [
        [Term(word_index * count + k, k) for k in range(count)] for word_index in range(words)
    ]
    terms = dot_terms or [[Term(None, k) for k in range(count)]]
    return Products(terms, bits=(bits, bits), words=words, latency=4)
