"""Elaboration of an Amaranth design into a tree of instances, and inference of their ports.

A `wiring.Component` has the ports of its signature. Any instance other than a `Block` also gets a
port for each further signal that it shares with the rest of the design, which is how a plain
`Elaboratable` such as `SyncFIFO` gets all of its ports.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from amaranth.hdl import (
    Elaboratable,
    Fragment,
    MemoryInstance,
    Module,
    ResetInserter,
    Signal,
    Value,
)
from amaranth.hdl._xfrm import TransformedElaboratable
from amaranth.lib import memory, wiring

from ..block import Block
from ..memory import Memory
from .arrays import MemoryArray
from .expressions import Node, ast
from .keywords import CLOCK_AND_RESET_PORTS, allocate_identifier, to_snake_case
from .statements import get_target, iterate_assignments, iterate_leaves, lower_statements


class ModulePort(NamedTuple):
    """A port of a Verilog module."""

    signal: Signal
    is_input: bool


@dataclass(eq=False)
class Instance:
    """An elaborated instance, which becomes one Verilog module instance."""

    source: Elaboratable
    """The object that was elaborated, without any transformer around it."""
    ports: dict[str, ModulePort]
    """The ports by Verilog name, other than the clock and the reset."""
    resets: list[Value] = field(default_factory=list)
    """Values in the parent that reset this instance, in addition to the parent's reset."""
    statements: dict[str, list[Node]] = field(default_factory=dict)
    """The lowered statements of the `comb` and `sync` domains."""
    state_machines: list[tuple[Signal, Mapping[str, int]]] = field(default_factory=list)
    """Each state machine's state register, and its encoding by state name."""
    children: dict[str, "Instance"] = field(default_factory=dict)
    arrays: dict[str, MemoryArray] = field(default_factory=dict)
    """The `lib.memory` submodules, which become arrays in this instance's module."""

    @property
    def class_name(self) -> str:
        """The name of the class of `source`."""
        return type(self.source).__name__

    def iterate_subtree(self) -> Iterator["Instance"]:
        """Yield this instance and all its descendants."""
        yield self
        for child in self.children.values():
            yield from child.iterate_subtree()


def get_ports(block: wiring.Component) -> dict[str, ModulePort]:
    """Return the ports in the signature of `block` by Verilog name, such as `s_axil_awaddr`.

    Constant and zero-width members are omitted.
    """
    ports, used_names = {}, set(CLOCK_AND_RESET_PORTS)
    for path, member, member_value in block.signature.flatten(block):
        signal = Value.cast(member_value)
        if isinstance(signal, Signal) and len(signal):
            name = allocate_identifier("_".join(map(str, path)), used_names)
            ports[name] = ModulePort(signal, member.flow == wiring.In)
    return ports


def _unwrap_transformers(source: Any) -> tuple[Any, list[Any]]:
    """Return `source` without its transformers, and the transformers with the innermost first."""
    transformers = []
    while isinstance(source, TransformedElaboratable):
        wrapper: Any = source
        wrapper._MustUse__used = True
        source, transformers = wrapper._elaboratable_, wrapper._transforms_ + transformers
    source._MustUse__used = True  # suppresses Amaranth's warning, as `Fragment.get` would
    return source, transformers


def _split_submodules(body: Any) -> tuple[Any, list[tuple[str | None, Any]]]:
    """Return a fragment with the logic of the module or fragment `body`, and its submodules."""
    if isinstance(body, Fragment):
        fragment: Any = body
        submodules = [(name, child) for child, name, _ in fragment.subfragments]
        fragment.subfragments = []
        return fragment, submodules
    submodules = [(name, child) for name, (child, _) in body._named_submodules.items()]
    submodules += [(None, child) for child, _ in body._anon_submodules]
    body._named_submodules.clear()
    body._anon_submodules.clear()
    return Fragment.get(body, None), submodules


def _add_logic(instance: Instance, fragment: Any, transformers: Sequence[Any]) -> None:
    """Store the statements or the memory of `fragment` in `instance`, after `transformers`."""
    machines = [item for item in fragment.generated.values() if len(getattr(item, "state", ()))]
    instance.state_machines = [(machine.state, machine.encoding) for machine in machines]
    for transformer in transformers:
        fragment = transformer(fragment)
    statements, local_domains = fragment.statements, set(fragment.domains)
    domains = set(statements)
    if isinstance(fragment, MemoryInstance):
        instance.arrays["words"] = array = MemoryArray(fragment)
        domains = array.domains
    elif type(fragment).__name__ not in ("Fragment", "RequirePosedge"):
        raise NotImplementedError(
            f"cannot convert an {type(fragment).__name__}, which has no Amaranth logic; "
            "connect it outside the generated module"
        )
    if extra_domains := sorted((domains - {"comb", "sync"}) | local_domains):
        raise NotImplementedError(
            f"cannot convert {instance.class_name}, which defines or uses the clock domain "
            f"{extra_domains[0]!r}; only the inherited `sync` domain is supported"
        )
    instance.statements = {domain: lower_statements(body) for domain, body in statements.items()}


def _elaborate_instance(wrapped: Any, outer_transformers: Sequence[Any], is_top: bool) -> Instance:
    source, transformers = _unwrap_transformers(wrapped)
    transformers += outer_transformers
    instance = Instance(source, get_ports(source) if isinstance(source, wiring.Component) else {})
    # The outermost reset inserters drive the `rst` port, so the module's text is unchanged.
    while not is_top and transformers and isinstance(transformers[-1], ResetInserter):
        if (control := transformers.pop().controls.get("sync")) is not None:
            instance.resets.insert(0, Value.cast(control))
    if isinstance(source, Memory):
        if transformers:
            raise NotImplementedError(
                f"cannot apply {type(transformers[0]).__name__} to the {source.role} Memory"
            )
        return instance

    body = cast(Any, source)
    while not isinstance(body, Module | Fragment):
        result = body.elaborate(None)
        if result is None or result is body:
            raise TypeError(f"{type(body).__name__}.elaborate() must return a Module")
        body, inner_transformers = _unwrap_transformers(result)
        transformers = inner_transformers + transformers
    fragment, submodules = _split_submodules(body)
    _add_logic(instance, fragment, transformers)

    used_names = {*CLOCK_AND_RESET_PORTS, *instance.ports}
    for name, submodule in submodules:
        child = _elaborate_instance(submodule, transformers, is_top=False)
        if type(child.source).__name__ == "RequirePosedge":  # the one clock is rising-edge
            continue
        name = allocate_identifier(name or to_snake_case(child.class_name), used_names)
        if child.arrays and isinstance(child.source, memory.Memory | MemoryInstance):
            instance.arrays[name] = child.arrays["words"]
        else:
            instance.children[name] = child
    return instance


def _list_leaves(instance: Instance) -> list[Node]:
    """Return the signals and reset signals that the module of `instance` refers to."""
    roots = [statement for body in instance.statements.values() for statement in body]
    roots += [value for array in instance.arrays.values() for value in array.values]
    roots += [port.signal for port in instance.ports.values()]
    for child in instance.children.values():
        roots += [*child.resets, *(port.signal for port in child.ports.values())]
    return list(iterate_leaves(roots))


def _find_drivers(top: Instance) -> dict[int, Instance]:
    """Return the instance that drives each signal, by `id`, as signals are not hashable."""
    drivers: dict[int, Instance] = {}
    for instance in top.iterate_subtree():
        bodies = instance.statements.values()
        targets = [get_target(item)[0] for body in bodies for item in iterate_assignments(body)]
        targets += [signal for array in instance.arrays.values() for signal in array.outputs]
        for signal in targets:
            if (driver := drivers.setdefault(id(signal), instance)) is not instance:
                raise NotImplementedError(
                    f"cannot convert {signal!r}, which both {driver.class_name} and "
                    f"{instance.class_name} drive; drive all its bits in one module"
                )
    return drivers


def _check_declared_ports(
    instance: Instance, subtree: set[Instance], drivers: Mapping[int, Instance]
) -> None:
    names: dict[int, str] = {}
    for name, (signal, is_input) in instance.ports.items():
        if (first_name := names.setdefault(id(signal), name)) != name:
            raise NotImplementedError(
                f"the ports {first_name} and {name} of {instance.class_name} are one signal"
            )
        if id(signal) in drivers and (drivers[id(signal)] in subtree) == is_input:
            direction = "input" if is_input else "output"
            raise ValueError(
                f"{drivers[id(signal)].class_name} drives the {direction} {name} of "
                f"{instance.class_name}; check the port's direction"
            )


def _infer_ports(top: Instance) -> None:
    """Give each instance a port for each undeclared signal that crosses its boundary."""
    leaves = {instance: _list_leaves(instance) for instance in top.iterate_subtree()}
    drivers = _find_drivers(top)
    users: dict[int, set[Instance]] = {}
    for instance, instance_leaves in leaves.items():
        for leaf in instance_leaves:
            users.setdefault(id(leaf), set()).add(instance)

    for instance in leaves:
        descendants = list(instance.iterate_subtree())
        subtree = set(descendants)
        _check_declared_ports(instance, subtree, drivers)
        port_ids = {id(port.signal) for port in instance.ports.values()}
        used_names = {*CLOCK_AND_RESET_PORTS, *instance.ports, *instance.children, *instance.arrays}
        references = [(user, leaf) for user in descendants for leaf in leaves[user]]
        for user, leaf in references:
            if isinstance(leaf, ast.ResetSignal):
                if instance.resets and not isinstance(user.source, Block):
                    raise NotImplementedError(
                        f"cannot convert {user.class_name}, which reads ResetSignal() inside a "
                        "ResetInserter; its `rst` port would include the inserted reset"
                    )
            elif id(leaf) not in port_ids and not users[id(leaf)] <= subtree:
                if isinstance(instance.source, Block):
                    raise NotImplementedError(
                        f"{leaf!r} is used inside and outside the Block {instance.class_name}; "
                        "add it to the block's signature"
                    )
                port_ids.add(id(leaf))
                name = allocate_identifier(leaf.name, used_names)
                instance.ports[name] = ModulePort(leaf, drivers.get(id(leaf)) not in subtree)


def elaborate_hierarchy(top: wiring.Component) -> Instance:
    """Elaborate `top`, which may be inside transformers, and all its submodules.

    Raises:
        TypeError: `top` is not a `wiring.Component`.
        ValueError: A port is driven from the wrong side.
        NotImplementedError: The design has a second clock domain, an `amaranth.hdl.Instance`, an
            I/O buffer or another construct that the Verilog writer does not support.
    """
    source = _unwrap_transformers(top)[0]
    if not isinstance(source, wiring.Component):
        raise TypeError(
            "the top level must be a wiring.Component, whose signature gives the ports; "
            f"got {type(source).__name__}"
        )
    instance = _elaborate_instance(top, (), is_top=True)
    _infer_ports(instance)
    return instance
