"""Formatting of Amaranth statements as the bodies of Verilog `always` blocks."""

from collections.abc import Callable, Sequence

from amaranth.hdl import Value

from .expressions import ExpressionWriter, Node, ast, format_literal, format_unary

_Case = tuple[Sequence[str] | None, list[str]]
"""The patterns of a switch case (`None` for the default), and the lines of its body."""


def indent_lines(lines: Sequence[str]) -> list[str]:
    """Return `lines` indented by one level."""
    return [f"  {line}" for line in lines]


def format_block(header: str, lines: Sequence[str]) -> list[str]:
    """Return `header` followed by `lines` as one statement, with `begin` and `end` if needed."""
    if len(lines) <= 1 and not any(line.startswith("if ") for line in lines):
        return [f"{header} {lines[0] if lines else ';'}"]
    return [f"{header} begin", *indent_lines(lines), "end"]


def format_if_chain(branches: Sequence[tuple[str, list[str]]]) -> list[str]:
    """Return an if-else chain for (condition, body) pairs. An empty condition is always true."""
    if not branches or not branches[0][0]:
        return branches[0][1] if branches else []
    (condition, body), else_lines = branches[0], format_if_chain(branches[1:])
    if not body:
        negated_header = f"if ({format_unary('~', condition)})"
        return format_block(negated_header, else_lines) if else_lines else []
    lines = format_block(f"if ({condition})", body)
    if else_lines and branches[1][0]:
        return [*lines, f"else {else_lines[0]}", *else_lines[1:]]
    return lines + format_block("else", else_lines) if else_lines else lines


class ProcedureWriter:
    """Formats lowered statements as procedural Verilog.

    Args:
        expressions: The module's expression writer.
        get_state_name: Returns the name of a code of a state register, or else `None`.
    """

    def __init__(
        self, expressions: ExpressionWriter, get_state_name: Callable[[Value, int], str | None]
    ) -> None:
        self._expressions, self._get_state_name = expressions, get_state_name

    def format_statements(
        self, body: Sequence[Node], format_assignment: Callable[[Node], str | None]
    ) -> list[str]:
        """Return the lines of `body`, without assignments that `format_assignment` maps to None."""
        lines: list[str] = []
        for statement in body:
            if isinstance(statement, ast.Switch):
                cases = [
                    (patterns, self.format_statements(case_body, format_assignment))
                    for patterns, case_body, _ in statement.cases
                ]
                while cases and not cases[-1][1]:
                    cases.pop()
                lines += self._format_switch(statement.test, cases)
            elif line := format_assignment(statement):
                lines.append(line)
        return lines

    def _format_switch(self, test: Value, cases: list[_Case]) -> list[str]:
        """Return a `case` statement if the patterns are distinct constants, or else an if chain."""
        all_patterns = [pattern for patterns, _ in cases for pattern in patterns or ()]
        are_distinct = len(set(all_patterns)) == len(all_patterns)
        are_constant = not any("-" in pattern for pattern in all_patterns)
        is_vector_or_state = len(test) > 1 or self._get_state_name(test, 0)
        is_default_last = cases and all(patterns for patterns, _ in cases[:-1])
        if not (are_distinct and are_constant and is_vector_or_state and is_default_last):
            return format_if_chain(
                [(self._expressions.format_match(test, patterns), body) for patterns, body in cases]
            )
        has_default = cases[-1][0] is None
        lines = []
        for patterns, body in cases:
            codes = [int(pattern, 2) for pattern in patterns or ()]
            labels = [
                self._get_state_name(test, code) or format_literal(code, len(test))
                for code in codes
            ]
            if patterns is None or (patterns and (body or has_default)):
                lines += format_block(f"{', '.join(labels) or 'default'}:", body)
        lines += [] if has_default else ["default: ;"]
        return [f"case ({self._expressions.format_value(test)})", *indent_lines(lines), "endcase"]
