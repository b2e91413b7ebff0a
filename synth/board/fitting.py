"""Rejecting a design that does not fit a board, and suggesting settings that would fit."""

from typing import NoReturn

from ...core.errors import InputError
from ...golden.model import Model
from ...hdl import Design
from ...hdl.board.top import build_board_design
from ...hdl.products import Products
from .boards import Board

MEMORY, MULTIPLIERS, LOGIC = "block RAM", "multipliers", "logic"

_MIN_BLOCK_RAM_DEPTH = 65  # a shallower memory may be mapped to logic
_USABLE_RAM_FRACTION = 0.8  # few memories fill their block RAMs completely


def apply_compact_settings(model: Model, **hardware: object) -> Model:
    """Return `model` with `hardware` applied, and compact values for the settings at defaults."""
    config = model.with_hardware(**hardware).config
    defaults = type(config)().as_dict()
    changes = {
        key: value
        for key, value in config.get_compact_settings().items()
        if getattr(config, key) == defaults[key]
    }
    return model.with_hardware(**changes | hardware)


def _find_shortage(design: Design, board: Board, ram_fraction: float = 1) -> tuple[str, str] | None:
    """Return a resource that `design` certainly exceeds and the amounts as text, or `None`."""
    device, memories = board.device, [memory for _, memory in design.memories]
    ram_bits = sum(
        memory.width * memory.depth for memory in memories if memory.depth >= _MIN_BLOCK_RAM_DEPTH
    )
    port_bits = sum(memory.width for memory in memories)
    product_units = (block for _, block in design.instances.values() if isinstance(block, Products))
    multiplier_count = sum(
        len(terms) for unit in product_units if unit.a_bits > 4 for terms in unit.terms
    )
    requirements = {
        LOGIC: (port_bits, device.luts, "LUTs"),
        MEMORY: (ram_bits, round(ram_fraction * device.ram_bits), "bits"),
        MULTIPLIERS: (multiplier_count, device.multipliers, "multipliers"),
    }
    for resource, (required, available, unit) in requirements.items():
        if required > available:
            return resource, f"at least {required:,} {unit}, and {board.name} has {available:,}"
    return None


def _suggest_smaller_size(model: Model, board: Board) -> str | None:
    """Halve the model's size setting until its memories fit, and return advice to use it."""
    key, config = model.config.size_key, model.config
    while (size := getattr(config, key) // 2) > 1:
        try:
            config = config.apply_changes(
                {key: size, **dict.fromkeys({"width"} & set(config.get_compact_settings()))}
            )
            candidate = apply_compact_settings(type(model).create_random(config, len(model.labels)))
        except InputError:
            return None
        shortage = _find_shortage(build_board_design(candidate, 16), board, _USABLE_RAM_FRACTION)
        if not shortage:
            return f"train with --set {key}={size}"
        if shortage[0] != MEMORY:
            return None
    return None


def raise_fit_error(model: Model, board: Board, resource: str, details: str) -> NoReturn:
    """Raise an `InputError` for a shortage of `resource`, with the first remedy that may fit."""
    config = model.config
    changes = {
        key: value
        for key, value in config.get_compact_settings().items()
        if getattr(config, key) != value
    }
    compact_model = model.with_hardware(**changes)
    remaining_shortage = _find_shortage(build_board_design(compact_model, 16), board)
    if changes and not remaining_shortage:
        remedy = "use " + " ".join(
            f"--set {key}={'auto' if value is None else value}" for key, value in changes.items()
        )
    elif (remaining_shortage or [resource])[0] == MEMORY and (
        suggestion := _suggest_smaller_size(compact_model, board)
    ):
        remedy = f"{suggestion}, or use a larger board"
    else:
        remedy = "use a larger board, or fewer classes or a smaller engine"
    raise InputError(f"the design needs too much {resource}: {details}; {remedy}")


def check_fit(model: Model, design: Design, board: Board) -> None:
    """Raise an `InputError` if `design` exceeds `board` by estimates that need no synthesis."""
    if shortage := _find_shortage(design, board):
        raise_fit_error(model, board, *shortage)
