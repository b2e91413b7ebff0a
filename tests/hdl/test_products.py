"""Sums of products, as portable Verilog and as trees of full adders, against Python's integers."""

import itertools
import random

import pytest

from hdcgen.hdl import Design
from hdcgen.hdl.asic.variant import generate_asic_modules
from hdcgen.hdl.emit.elaboration import get_ports
from hdcgen.hdl.emit.hierarchy import ModuleTree
from hdcgen.hdl.products import Products, Term, dot_products
from support import NANGATE, run_icarus

BLOCKS = {
    "4-bit dots": lambda: dot_products(count=5, bits=4, words=2),
    "8-bit dots": lambda: dot_products(count=16, bits=8, words=3),
    "7-bit squares": lambda: dot_products(count=9, bits=7, words=0),
    "one small product": lambda: Products([[Term(0, 0)]], bits=(4, 5), words=1, latency=2),
    "one wide product": lambda: Products([[Term(0, 0)]], bits=(20, 19), words=1, latency=3),
    "complex": lambda: Products(
        [[Term(0, 0), Term(1, 1, True)], [Term(0, 1), Term(1, 0)]], bits=(6, 6), words=1, latency=2
    ),
}


def pack_values(values, bits):
    return sum(value % 2**bits << k * bits for k, value in enumerate(values))


def generate_operands(block):
    """Yield each pair of narrow or extreme values in all positions, then random mixtures."""
    rng, counts = (
        random.Random(0),
        (block.values_per_word * len(getattr(block, "a", "a")), block.b_count),
    )
    value_ranges = [
        range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (block.a_bits, block.b_bits)
    ]
    for pair in itertools.product(
        *(
            values if len(values) <= 32 else (values[0], -1, 0, values[-1])
            for values in value_ranges
        )
    ):
        yield [[value] * count for value, count in zip(pair, counts, strict=True)]
    for _ in range(150):
        yield [
            [
                rng.choice([value_range[0], value_range[-1], *rng.choices(value_range, k=4)])
                for _ in range(count)
            ]
            for value_range, count in zip(value_ranges, counts, strict=True)
        ]


@pytest.mark.parametrize("use_asic_version", [False, True])
@pytest.mark.parametrize("name", BLOCKS)
def test_sums_are_exact(name, use_asic_version, tmp_path):
    block, expected = BLOCKS[name](), []
    text = ModuleTree(block, "products").modules["products"].replace("aclk", "clk")
    if use_asic_version:
        text = generate_asic_modules(Design("top", {}, {"block": ("products", block)}), NANGATE)[
            "products.v"
        ]
    ports = get_ports(block)
    lines = ["module bench; reg clk = 0;"]
    lines += [
        f"{'reg' if is_input else 'wire signed'} [{len(signal) - 1}:0] {port_name};"
        for port_name, (signal, is_input) in ports.items()
    ]
    connections = ", ".join(f".{port}({port})" for port in ports)
    lines += [f"products dut (.clk(clk), {connections}); initial begin"]
    for a, b in generate_operands(block):
        lines.append(f"b = {len(block.b)}'d{pack_values(b, block.b_bits)};")
        for word, port in enumerate(getattr(block, "a", ())):
            word_values = a[word * block.values_per_word :][: block.values_per_word]
            lines.append(f"a_{word} = {len(port)}'d{pack_values(word_values, block.a_bits)};")
        lines += [f"load = {1 << k}; #1 clk = 1; #1 clk = 0;" for k in range(len(block.load))]
        for sum_index, terms in enumerate(block.terms):
            lines.append(f'$display("%0d", sums_{sum_index});')
            products = (
                b[term.b] * (b[term.b] if term.a is None else a[term.a]) * (-1) ** term.negative
                for term in terms
            )
            expected.append(str(sum(products)))
    assert run_icarus(tmp_path, text + "\n".join([*lines, "end endmodule"])) == expected
