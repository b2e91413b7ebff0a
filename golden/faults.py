"""Injecting faults into the class memory, to measure the robustness of an engine."""

import dataclasses
from typing import TypeVar

import numpy as np

from ..core.errors import InputError
from .model import Model

AnyModel = TypeVar("AnyModel", bound=Model)

_CHUNK_CELLS = 1 << 18


def _get_class_memory(model: Model) -> tuple[str, np.ndarray, int]:
    """Return the class memory's field name, its values, and the stored bits of each value."""
    name = model.class_memory_field
    table = getattr(model, name)
    return name, table, model.memory_bits // table.size


def flip_bits(model: AnyModel, rate: float, *, seed: int = 0) -> AnyModel:
    """Return a model whose class memory has random bits inverted.

    Every backend takes the result. Its Verilog is that of `model`, with other memory images.

    Args:
        model: The fault-free model.
        rate: The probability that each stored bit is inverted.
        seed: The random seed. With one seed, a higher rate inverts the same bits and more.

    Raises:
        InputError: `rate` is not between 0 and 1, or `seed` is negative.
    """
    if not 0 <= rate <= 1:
        raise InputError(f"the rate of bit flips must be between 0 and 1, got {rate}; 1% is 0.01")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, got {seed}")
    name, table, bits = _get_class_memory(model)
    bit_weights = 1 << np.arange(bits)
    if table.dtype.kind == "i":  # two's complement, so the sign bit extends upwards
        bit_weights[-1] *= -1
    # A spawned stream is independent of the one that drew the model's vectors from this seed.
    rng, cells = np.random.default_rng(seed).spawn(1)[0], table.flatten()
    for start in range(0, len(cells), _CHUNK_CELLS):
        chunk = cells[start : start + _CHUNK_CELLS]
        chunk ^= ((rng.random((len(chunk), bits)) < rate) @ bit_weights).astype(chunk.dtype)
    changes = {name: cells.reshape(table.shape)}
    return dataclasses.replace(model, fault_free_model=model.fault_free_model or model, **changes)


def count_flipped_bits(model: Model) -> int | None:
    """Return the number of faulty bits of a model from `flip_bits`, and otherwise `None`."""
    if model.fault_free_model is None:
        return None
    (_, faulty, bits), (_, original, _) = (
        _get_class_memory(model),
        _get_class_memory(model.fault_free_model),
    )
    return int(np.bitwise_count((faulty ^ original).astype(np.uint16) & 2**bits - 1).sum())
