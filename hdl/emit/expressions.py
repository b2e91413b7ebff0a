"""Formatting of Amaranth values as Verilog expressions.

Every operator gets operands of exactly its result's width. No expression then depends on Verilog's
width extension rules, so expressions can be nested and linters report no width mismatch.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from amaranth.hdl import Const, Signal, Value, _ast

ast: Any = _ast  # the node classes, which the stubs describe only in part
Node: TypeAlias = Any
"""A node of Amaranth's syntax tree whose private attributes are accessed."""

_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}
_ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_MAX_OPERAND_LENGTH = 80  # characters; a longer operand gets a temporary wire


class _CompoundExpression(str):
    """An expression that needs parentheses when it is an operand."""


def parenthesise(text: str) -> str:
    """Return the expression `text`, in parentheses if it needs them as an operand."""
    return f"({text})" if isinstance(text, _CompoundExpression) else text


def format_unary(symbol: str, text: str) -> str:
    """Return the unary operator `symbol` applied to the expression `text`."""
    inner = f"({text})" if text[0] in "~-|&^" else parenthesise(text)
    return symbol + inner if symbol == "~" else _CompoundExpression(symbol + inner)


def format_literal(value: int, width: int) -> str:
    """Return a sized literal for the low `width` bits of `value`."""
    value &= 2**width - 1
    if width == 1:
        return f"1'b{value}"
    if value == 2**width - 1 and width > 32:
        return f"{{{width}{{1'b1}}}}"
    return f"{width}'d{value}" if value < 1 << 16 else f"{width}'h{value:x}"


def format_part_select(name: str, width: int, low: int, high: int) -> str:
    """Return a select of bits `low` to `high` - 1 of the `width`-bit wire `name`."""
    if high - low == width:
        return name
    return f"{name}[{low}]" if high - low == 1 else f"{name}[{high - 1}:{low}]"


def _format_concatenation(parts: Sequence[str]) -> str:
    """Return the concatenation of `parts`, of which the first is the least significant."""
    runs = [(text, len(list(group))) for text, group in itertools.groupby(reversed(parts))]
    texts = [text if count == 1 else f"{{{count}{{{text}}}}}" for text, count in runs]
    return texts[0] if len(texts) == 1 else "{" + ", ".join(texts) + "}"


class ExpressionWriter:
    """Formats the values of one module.

    Args:
        get_signal_name: Returns a signal's identifier.
        add_temporary: Declares a wire with a given width and expression, and returns its name.
    """

    def __init__(
        self, get_signal_name: Callable[[Signal], str], add_temporary: Callable[[int, str], str]
    ) -> None:
        self._get_signal_name, self._add_temporary = get_signal_name, add_temporary
        self._cache: dict[tuple[int, int, int], tuple[Value, str]] = {}
        self._temporary_names: dict[str, str] = {}

    def format_bits(self, value: Value, low: int, high: int) -> str:
        """Return bits `low` to `high` - 1 of `value`, sign- or zero-extended beyond its width."""
        key = (id(value), low, high)
        if key not in self._cache:  # the cached value prevents reuse of its id
            self._cache[key] = (value, self._format_extended(value, low, high))
        return self._cache[key][1]

    def format_value(self, value: Value) -> str:
        """Return all bits of `value`, or one 0 bit if its width is 0."""
        return self.format_bits(value, 0, max(1, len(value)))

    def format_match(self, value: Value, patterns: Sequence[str] | None) -> str:
        """Return a test of whether `value` matches one of `patterns`, or "" if it always does."""
        alternatives = []
        for pattern in ["-"] if patterns is None else patterns:
            terms, low = [], 0
            for is_wildcard, group in itertools.groupby(reversed(pattern), "-".__eq__):
                digits = "".join(group)[::-1]
                if not is_wildcard:
                    terms.append(
                        self._format_equality(
                            self.format_bits(value, low, low + len(digits)), digits
                        )
                    )
                low += len(digits)
            if not terms:
                return ""
            alternatives.append(_join_terms("&", terms))
        return _join_terms("|", alternatives or [format_literal(0, 1)])

    @staticmethod
    def _format_equality(text: str, digits: str) -> str:
        if len(digits) == 1:
            return text if digits == "1" else format_unary("~", text)
        return _CompoundExpression(
            f"{parenthesise(text)} == {format_literal(int(digits, 2), len(digits))}"
        )

    def _get_temporary(self, text: str, width: int) -> str:
        if text not in self._temporary_names:
            self._temporary_names[text] = self._add_temporary(width, text)
        return self._temporary_names[text]

    def _format_operand(self, value: Value, low: int, high: int) -> str:
        text = self.format_bits(value, low, high)
        return (
            self._get_temporary(text, high - low)
            if len(text) > _MAX_OPERAND_LENGTH
            else parenthesise(text)
        )

    def _format_extended(self, value: Value, low: int, high: int) -> str:
        if isinstance(value, Const):
            return format_literal(value.value >> low, high - low)
        width = len(value)
        if high <= width:
            return self._format_slice(value, low, high)
        extension_bits = high - max(low, width)
        sign_bits = (
            [self.format_bits(value, width - 1, width)] * extension_bits
            if value.shape().signed
            else []
        )
        value_bits = [self.format_bits(value, low, width)] if low < width else []
        return _format_concatenation(
            value_bits + (sign_bits or [format_literal(0, extension_bits)])
        )

    def _format_slice(self, value: Node, low: int, high: int) -> str:
        if isinstance(value, Signal):
            return format_part_select(self._get_signal_name(value), len(value), low, high)
        if isinstance(value, ast.ResetSignal) and value.domain == "sync":
            return "rst"
        if isinstance(value, ast.Slice):
            return self.format_bits(value.value, value.start + low, value.start + high)
        if isinstance(value, ast.Concat):
            parts, part_start = [], 0
            for part in value.parts:
                start_bit, stop_bit = max(low - part_start, 0), min(high - part_start, len(part))
                if start_bit < stop_bit:
                    parts.append(self.format_bits(part, start_bit, stop_bit))
                part_start += len(part)
            return _format_concatenation(parts)
        if isinstance(value, ast.SwitchValue):
            return self._format_switch_value(value, low, high)
        if isinstance(value, ast.Part):
            offset = value.offset if value.stride == 1 else value.offset * value.stride
            return self.format_bits(value.value >> offset, low, high)
        if isinstance(value, ast.Operator):
            return self._format_operator(value, low, high)
        raise NotImplementedError(f"cannot write {value!r} as Verilog")

    def _format_switch_value(self, value: Node, low: int, high: int) -> str:
        (patterns, first), *others = value.cases
        if [case[0] for case in others] == [None] and patterns == ("0" * len(value.test),):
            test = self._format_operand(value.test.bool(), 0, 1)  # the form of a `Mux`
            selected, alternative = (
                self._format_operand(v, low, high) for v in (others[0][1], first)
            )
            return _CompoundExpression(f"{test} ? {selected} : {alternative}")
        text = format_literal(0, high - low)
        for patterns, choice in reversed(value.cases):
            test, selected = (
                self.format_match(value.test, patterns),
                self._format_operand(choice, low, high),
            )
            text = (
                _CompoundExpression(f"{parenthesise(test)} ? {selected} : {text}")
                if test
                else selected
            )
        return text

    def _format_operator(self, value: Node, low: int, high: int) -> str:
        symbol, (a, *other_operands) = value.operator, value.operands
        if symbol in ("u", "s"):
            return self.format_bits(a, low, high)
        if symbol in _REDUCTIONS:
            if len(a) < 2:
                return self.format_value(a) if len(a) else format_literal(symbol == "r&", 1)
            return format_unary(_REDUCTIONS[symbol], self.format_value(a))
        if symbol == "~":
            return format_unary("~", self.format_bits(a, low, high))
        if symbol in ("&", "|", "^"):
            return _join_terms(symbol, [self._format_operand(v, low, high) for v in value.operands])
        if symbol in ("==", "!=", *_ORDERINGS):
            return self._format_comparison(symbol, a, other_operands[0])
        if symbol in ("<<", ">>") and isinstance(other_operands[0], Const):
            shift = other_operands[0].value
            if symbol == ">>":
                return self.format_bits(a, low + shift, high + shift)
            zeros = [format_literal(0, min(shift, high) - low)] if low < shift else []
            shifted = (
                [self.format_bits(a, max(low - shift, 0), high - shift)] if high > shift else []
            )
            return _format_concatenation(zeros + shifted)
        # The other operators depend on all lower bits; shifts and divisions on higher ones too.
        width = len(value) if low or symbol in (">>", "//", "%") else high
        text = self._format_arithmetic(value, width)
        if high - low == width:
            return text
        return format_part_select(self._get_temporary(text, width), width, low, high)

    def _format_arithmetic(self, value: Node, width: int) -> str:
        symbol, (a, *other_operands) = value.operator, value.operands
        if not other_operands and symbol == "-":
            return format_unary("-", self.format_bits(a, 0, width))
        if symbol in ("//", "%"):
            return self._format_division(symbol, a, other_operands[0], width)
        if symbol not in ("+", "-", "*", "<<", ">>"):
            raise NotImplementedError(f"cannot write the operator {symbol} as Verilog")
        left = self._format_operand(a, 0, width)
        right = self._format_operand(
            other_operands[0], 0, max(1, len(other_operands[0])) if symbol[0] in "<>" else width
        )
        if value.shape().signed and symbol == "*":  # so that synthesis can drop the sign extension
            return f"$unsigned($signed({left}) * $signed({right}))"
        if value.shape().signed and symbol == ">>":
            return f"$unsigned($signed({left}) >>> {right})"
        return _CompoundExpression(f"{left} {symbol} {right}")

    def _format_division(self, symbol: str, dividend: Value, divisor: Value, width: int) -> str:
        if dividend.shape().signed or divisor.shape().signed:
            raise NotImplementedError(f"cannot write the operator {symbol} with signed operands")
        full_width = max(len(dividend), len(divisor))
        left, right = (self._format_operand(value, 0, full_width) for value in (dividend, divisor))
        zero = format_literal(0, full_width)  # Amaranth defines division by 0 to give 0
        text = f"({right} == {zero}) ? {zero} : ({left} {symbol[0]} {right})"
        return format_part_select(self._get_temporary(text, full_width), full_width, 0, width)

    def _format_comparison(self, symbol: str, a: Value, b: Value) -> str:
        common_shape = (a | b).shape()
        left, right = (self._format_operand(v, 0, max(1, common_shape.width)) for v in (a, b))
        if symbol in _ORDERINGS:
            # Linters reject an comparison whose result follows from the operands' ranges.
            (min_a, max_a), (min_b, max_b), compare = (
                _get_value_range(a),
                _get_value_range(b),
                _ORDERINGS[symbol],
            )
            if compare(min_a, max_b) == compare(max_a, min_b):
                return format_literal(compare(min_a, max_b), 1)
            if common_shape.signed:
                left, right = f"$signed({left})", f"$signed({right})"
        return _CompoundExpression(f"{left} {symbol} {right}")


def _join_terms(symbol: str, terms: Sequence[str]) -> str:
    return (
        terms[0]
        if len(terms) == 1
        else _CompoundExpression(f" {symbol} ".join(map(parenthesise, terms)))
    )


def _get_value_range(value: Value) -> tuple[int, int]:
    """Return the minimum and the maximum that `value` can have."""
    if isinstance(value, Const):
        return value.value, value.value
    minimum = -(2 ** (len(value) - 1)) if value.shape().signed else 0
    return minimum, minimum + 2 ** len(value) - 1
