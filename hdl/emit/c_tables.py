"""Constant tables for the C driver, in a form that 8-bit and 16-bit targets can compile."""

import textwrap
from collections.abc import Sequence

_CHUNK_WORDS = 4096  # avr-gcc limits an object to 32,767 bytes


def format_word_table(name: str, words: Sequence[int]) -> str:
    """Return C code for a table of 32-bit `words`: `<NAME>_WORD_COUNT` and `get_<name>_word`."""
    lines, cases = [f"#define {name.upper()}_WORD_COUNT {len(words)}ul"], []
    for chunk_index, start in enumerate(range(0, len(words), _CHUNK_WORDS)):
        array = f"{name}_words_{chunk_index}"
        values = ", ".join(f"{word:#x}u" for word in words[start : start + _CHUNK_WORDS])
        lines.append(f"static const uint32_t {array}[] IN_FLASH = {{")
        lines += [*textwrap.wrap(values, 96, initial_indent="    ", subsequent_indent="    "), "};"]
        label = f"case {chunk_index}" if start + _CHUNK_WORDS < len(words) else "default"
        cases.append(f"    {label}: return READ_WORD({array}, index % {_CHUNK_WORDS});")
    lines += ["", f"static uint32_t get_{name}_word(uint32_t index) {{"]
    return "\n".join([*lines, f"    switch (index / {_CHUNK_WORDS}) {{", *cases, "    }", "}", ""])
