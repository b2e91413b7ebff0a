"""The ASIC body of a ROM's wrapper module, built from logic gates.

The address is decoded to one word line per word. The words are divided into groups, and each OR of
a group's word lines that some output bit needs is built once. An output bit is the OR of one such
signal from each group. Only the signals of the addressed group toggle, so the energy of a read is
roughly proportional to the number of ones in the word.
"""

import textwrap
from collections.abc import Sequence

import numpy as np

from ...core.array_types import Ints
from ...golden.backend.bits import unpack
from ..memory import Memory

_MAX_GROUP_SIZE = 9


def _compute_patterns(bits: np.ndarray, group_size: int) -> Ints:
    """Return, for each group of words and each bit, a mask of the words with that bit set."""
    groups = np.pad(bits, ((0, -len(bits) % group_size), (0, 0))).reshape(
        -1, group_size, bits.shape[1]
    )
    return np.einsum("gwb,w->gb", groups, 1 << np.arange(group_size))


def _estimate_gate_inputs(patterns: Ints) -> int:
    """Return the approximate number of gate inputs that `patterns` need."""
    sorted_patterns = np.sort(patterns, axis=1)
    is_shared_or = (np.diff(sorted_patterns, axis=1, prepend=0) != 0) & (
        np.bitwise_count(sorted_patterns) > 1
    )
    return int(np.count_nonzero(patterns) + 3 * np.count_nonzero(is_shared_or))


def _format_or(terms: Sequence[str]) -> str:
    return "|{" + ", ".join(terms) + "}" if len(terms) > 1 else terms[0] if terms else "1'b0"


def _find_best_patterns(memory: Memory) -> tuple[int, Ints]:
    """Return the group size that needs the fewest gate inputs, and its patterns."""
    width, words = memory.width, memory.contents or []
    content = b"".join(word.to_bytes(-(-width // 8), "little") for word in words)
    bits = unpack(np.frombuffer(content, np.uint8).reshape(len(words), -1), width)
    group_size = min(
        range(1, _MAX_GROUP_SIZE + 1),
        key=lambda group_size: _estimate_gate_inputs(_compute_patterns(bits, group_size)),
    )
    return group_size, _compute_patterns(bits, group_size)


def estimate_rom_gate_inputs(memory: Memory) -> int:
    """Estimate a ROM's gate inputs, without its decoder. They grow sublinearly with its width."""
    return _estimate_gate_inputs(_find_best_patterns(memory)[1])


def _format_logic(memory: Memory) -> list[str]:
    words = memory.contents or []
    if memory.depth == 1:
        return [f"assign rdata = {memory.width}'h{words[0]:x};"]
    group_size, patterns = _find_best_patterns(memory)

    # Half of the address is decoded at a time, so that each word line is one gate.
    address_bits = len(memory.addr)
    low_bits = -(-address_bits // 2)
    lines = [
        f"wire l{k} = address[{low_bits - 1}:0] == {low_bits}'d{k};" for k in range(1 << low_bits)
    ]
    for k in range((len(words) - 1 >> low_bits) + 1):
        match = (
            f"address[{address_bits - 1}:{low_bits}] == {address_bits - low_bits}'d{k}"
            if address_bits > low_bits
            else "1'b1"
        )
        lines.append(f"wire h{k} = {match};")
    lines += [f"wire w{k} = h{k >> low_bits} & l{k % (1 << low_bits)};" for k in range(len(words))]

    names: dict[tuple[int, int], str] = {}

    def get_or_signal(group: int, mask: int) -> str:
        """Return the OR of the word lines in `mask`, built from the ORs of its two halves."""
        if mask.bit_count() == 1:
            return f"w{group * group_size + mask.bit_length() - 1}"
        if (group, mask) not in names:
            split_bit = ((mask & -mask).bit_length() + mask.bit_length()) // 2
            halves = (
                get_or_signal(group, mask % (1 << split_bit)),
                get_or_signal(group, mask >> split_bit << split_bit),
            )
            names[group, mask] = name = f"g{group}_{mask:x}"
            lines.append(f"wire {name} = {' | '.join(halves)};")
        return names[group, mask]

    columns = [
        [get_or_signal(group, mask) for group, mask in enumerate(row) if mask]
        for row in patterns.T.tolist()
    ]
    for bit, terms in enumerate(columns):
        lines += textwrap.wrap(
            f"assign rdata[{bit}] = {_format_or(terms)};", 96, subsequent_indent="  "
        )
    return lines


def format_rom_body(images: dict[str, Memory]) -> list[str]:
    """Return the logic for each of `images`. The parameter IMAGE selects among several."""
    memory = next(iter(images.values()))
    lines = [
        f"reg [{len(memory.addr) - 1}:0] address;",
        "always @(posedge clk) if (en) address <= addr;",
    ] * (memory.depth > 1)
    if len(images) == 1:
        return lines + _format_logic(memory)
    for image_index, (image, memory) in enumerate(images.items()):
        mask = f"{{{8 * (len(image) + 1)}{{1'b1}}}}"  # removes the directory
        lines.append(f'generate if ((IMAGE & {mask}) == "/{image}") begin : image{image_index}')
        lines += [*(f"  {line}" for line in _format_logic(memory)), "end endgenerate"]
    return lines
