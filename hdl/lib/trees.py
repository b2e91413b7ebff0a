"""Balanced reduction trees."""

import operator
from collections.abc import Callable, Sequence

from amaranth.hdl import Module, Value

from ..block import create_wire


def _reduce_tree(
    m: Module, name: str, values: Sequence[Value], combine: Callable[[Value, Value], Value]
) -> Value:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    low, high = (
        _reduce_tree(m, f"{name}a", values[:half], combine),
        _reduce_tree(m, f"{name}b", values[half:], combine),
    )
    return create_wire(m, name, combine(low, high))


def create_adder_tree(m: Module, name: str, values: Sequence[Value]) -> Value:
    """Return the sum of `values`. `name` is the prefix of the wires in the tree."""
    return _reduce_tree(m, name, values, operator.add)


def create_or_tree(m: Module, name: str, values: Sequence[Value]) -> Value:
    """Return the bitwise OR of `values`. `name` is the prefix of the wires in the tree."""
    return _reduce_tree(m, name, values, operator.or_)


def has_multiple_ones(m: Module, name: str, bits: Value) -> Value:
    """Return whether two or more of `bits` are set. `name` is the prefix of the tree's wires."""
    any_set, multiple_set, level = bits, bits & 0, 0
    while len(any_set) > 1:
        half, level = -(-len(any_set) // 2), level + 1
        both_set = any_set[:half] & any_set[half:]
        multiple_set = create_wire(
            m, f"{name}_multiple{level}", multiple_set[:half] | multiple_set[half:] | both_set
        )
        any_set = create_wire(m, f"{name}_any{level}", any_set[:half] | any_set[half:])
    return multiple_set[0]
