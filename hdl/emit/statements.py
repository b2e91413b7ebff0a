"""Traversal of Amaranth statements, and lowering to assignments whose targets are signal slices."""

from collections.abc import Iterable, Iterator, Sequence

from amaranth.hdl import Const, Signal, Value

from .expressions import Node, ast


def get_target(assignment: Node) -> tuple[Signal, int, int]:
    """Return the signal that the lowered `assignment` drives, and its start and stop bits."""
    target, low = assignment.lhs, 0
    while isinstance(target, ast.Slice):
        target, low = target.value, low + target.start
    return target, low, low + len(assignment.lhs)


def iterate_assignments(body: Sequence[Node]) -> Iterator[Node]:
    """Yield every assignment in the lowered statements `body`, including conditional ones."""
    for statement in body:
        if isinstance(statement, ast.Switch):
            for _, case_body, _ in statement.cases:
                yield from iterate_assignments(case_body)
        else:
            yield statement


def _list_operands(node: Node) -> Sequence[Node]:
    if isinstance(node, ast.Operator):
        return node.operands
    if isinstance(node, ast.Slice):
        return [node.value]
    if isinstance(node, ast.Assign):
        return [node.lhs, node.rhs]
    if isinstance(node, ast.Concat):
        return node.parts
    if isinstance(node, ast.Part):
        return [node.value, node.offset]
    if isinstance(node, ast.SwitchValue):
        return [node.test, *(value for _, value in node.cases)]
    if isinstance(node, ast.Switch):
        return [node.test, *(statement for _, body, _ in node.cases for statement in body)]
    return []


def iterate_leaves(roots: Sequence[Node]) -> Iterator[Node]:
    """Yield each `Signal` of nonzero width and each `ResetSignal` under `roots`, once."""
    visited_ids, stack = set(), list(reversed(roots))
    while stack:
        node = stack.pop()
        if id(node) in visited_ids:
            continue
        visited_ids.add(id(node))
        if not isinstance(node, Signal | ast.ResetSignal):
            stack += reversed(_list_operands(node))
        elif len(node):
            yield node


def _slice_extended(value: Value, low: int, width: int) -> Value:
    """Return `width` bits of `value` from bit `low`, extending it according to its signedness."""
    if len(value) < low + width:
        value = value | Const(0, low + width)
    return value[low : low + width]


def _lower_assignment(target: Node, low: int, width: int, value: Value) -> list[Node]:
    """Return statements that assign `value` to `width` bits of `target` from bit `low`."""
    width = min(width, len(target) - low)
    if width <= 0:
        return []
    if isinstance(target, Signal):
        return [(target if width == len(target) else target[low : low + width]).eq(value)]
    if isinstance(target, ast.Slice):
        return _lower_assignment(target.value, target.start + low, width, value)
    if isinstance(target, ast.Operator) and target.operator in ("u", "s"):
        return _lower_assignment(target.operands[0], low, width, value)
    if isinstance(target, ast.Concat):
        statements, part_start = [], 0
        for part in target.parts:
            start, stop = max(low, part_start), min(low + width, part_start + len(part))
            if start < stop:
                part_value = _slice_extended(value, start - low, stop - start)
                statements += _lower_assignment(part, start - part_start, stop - start, part_value)
            part_start += len(part)
        return statements
    if isinstance(target, ast.Part):
        starts = range(0, len(target.value), target.stride)[: 1 << len(target.offset)]
        cases = [
            (index, _lower_assignment(target.value, start + low, width, value), None)
            for index, start in enumerate(starts)
        ]
        return [ast.Switch(target.offset, cases)]
    if isinstance(target, ast.SwitchValue):
        cases = [
            (patterns, _lower_assignment(element, low, width, value), None)
            for patterns, element in target.cases
        ]
        return [ast.Switch(target.test, cases)]
    raise NotImplementedError(f"cannot write an assignment to {target!r} as Verilog")


def lower_statements(body: Iterable[Node]) -> list[Node]:
    """Return statements equivalent to `body` in which each assignment drives a slice of a signal.

    Assignments to concatenations, arrays and variable part selects are split or become switches,
    and zero-width assignments are removed.

    Raises:
        NotImplementedError: `body` has a statement such as `Print` or `Assert`.
    """
    statements = []
    for statement in body:
        if isinstance(statement, ast.Switch):
            cases = [
                (patterns, lower_statements(case_body), None)
                for patterns, case_body, _ in statement.cases
            ]
            statements.append(ast.Switch(statement.test, cases))
        elif isinstance(statement, ast.Assign):
            statements += _lower_assignment(statement.lhs, 0, len(statement.lhs), statement.rhs)
        else:
            raise NotImplementedError(
                f"cannot write {statement!r} as Verilog; only assignments and conditions are "
                "supported"
            )
    return statements
