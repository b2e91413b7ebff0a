"""The Markdown page that lists a core's registers and memories."""

from collections import Counter
from collections.abc import Sequence

from ...core.markdown import format_markdown_table
from ...host.registers import Register, RegisterKind, RegisterMap
from ..memory import Memory
from .templating import render_template


def _format_number(value: int | None) -> str:
    return "" if value is None else str(value) if value < 1 << 24 else f"{value:#010x}"


def _format_register_row(registers: RegisterMap, register: Register) -> list[str]:
    access = "read, write" if register.writable else "read"
    return [
        f"{registers.get_address(register.name):#04x}",
        f"`{register.name}`",
        access + " (idle)" * (register.kind is RegisterKind.PORT),
        _format_number(register.reset),
        _format_number(register.maximum if register.writable else None),
        register.doc,
    ]


def format_register_page(
    name: str, registers: RegisterMap, memories: Sequence[tuple[str, Memory]]
) -> str:
    """Return `registers.md` for the core `name`. `memories` is as in `Design.memories`."""
    counts = Counter((f"`{module}`", memory.depth, memory.width) for module, memory in memories)
    return render_template(
        "templates/registers.md",
        top=name,
        register_table=format_markdown_table(
            ["Offset", "Name", "Access", "Reset", "Maximum", "Meaning"],
            [_format_register_row(registers, register) for register in registers],
        ),
        memory_table=format_markdown_table(
            ["Module", "Words", "Bits", "Instances"],
            [(*shape, count) for shape, count in counts.items()],
        ),
    )
