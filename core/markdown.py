"""Formatting Markdown tables."""

from collections.abc import Iterable, Sequence


def format_markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table with the column titles `head`. No cell may contain `|`."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
