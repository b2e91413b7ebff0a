"""Removal of logic from emitted Verilog. A signal left undriven takes any value in a proof.

This works on the text, because Yosys takes minutes just to flatten a full-width core.
"""

import re
from collections.abc import Mapping

_VECTOR_PATTERN = re.compile(r"\b(?:wire|reg) +\[(\d+):0\] *(\w+)")
_INSTANCE_PATTERN = re.compile(r"^  (\w+) (?:#\(.*\) )?\w+ \(\n(?:    \..*\n)+", re.MULTILINE)


def remove_module_body(source: str) -> str:
    """Return the Verilog module `source` with only its port declarations."""
    return source.partition("\n);")[0].replace("output reg ", "output wire") + "\n);\nendmodule\n"


def remove_wide_drivers(sources: Mapping[str, str], max_width: int, top: str) -> dict[str, str]:
    """Remove every driver of the signals that are wider than `max_width` bits.

    Args:
        sources: The Verilog of each module, by module name.
        max_width: The width in bits of the widest signal that keeps its drivers.
        top: The name of the top module, whose ports keep their widths.

    Returns:
        The edited Verilog, by module name.
    """
    wide_name_patterns = {
        module: "|".join(
            name for msb, name in _VECTOR_PATTERN.findall(source) if int(msb) >= max_width
        )
        for module, source in sources.items()
    }

    def disconnect_wide_ports(instance: re.Match[str]) -> str:
        return re.sub(
            rf"(?m)^(    \.(?:{wide_name_patterns.get(instance[1], '')}))\(.*\)",
            r"\1()",
            instance[0],
        )

    def remove_drivers(module: str) -> str:
        source = _INSTANCE_PATTERN.sub(disconnect_wide_ports, sources[module])
        if not wide_name_patterns[module]:
            return source
        assignment = rf"(?:{wide_name_patterns[module]})(?:\[[^;=]*\])?\s*<?=(?!=)[^;]*;"
        source = re.sub(rf"\bassign\s+{assignment}", "", source)
        source = re.sub(rf"(?m)(^|(?<=[);:])|\belse\s|\bbegin\s)[ \t]*{assignment}", r"\1;", source)

        def narrow_unused_vector(declaration: re.Match[str]) -> str:
            is_unused = len(re.findall(rf"(?<![\w.]){declaration[2]}\b", source)) == 1
            is_port = module == top and declaration.start() < source.index("\n);")
            can_narrow = int(declaration[1]) >= max_width and is_unused and not is_port
            return f"wire {declaration[2]}" if can_narrow else declaration[0]

        return _VECTOR_PATTERN.sub(narrow_unused_vector, source)

    # A name in a comment must not count as a use.
    sources = {module: re.sub(r"//.*", "", source) for module, source in sources.items()}
    return {module: remove_drivers(module) for module in sources}
