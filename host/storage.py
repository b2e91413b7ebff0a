"""Counting the RAM and ROM bits of a core from its model, without elaborating the core."""

from ..core.registry import load_engine_part
from ..golden.model import Model


def count_index_bits(count: int) -> int:
    """Return the width of an index below `count`. It is at least 1, as Verilog requires."""
    return max(1, (count - 1).bit_length())


def count_external_bits(model: Model) -> int:
    """Return the bits of the tables that the core for `model` reads from the host's memory."""
    return load_engine_part(model.config.engine, "driver").count_external_bits(model)


def count_storage_bits(model: Model) -> int:
    """Return every RAM and ROM bit of the core for `model`, and its tables in external memory."""
    driver_class = load_engine_part(model.config.engine, "driver")
    return driver_class.count_on_chip_bits(model) + driver_class.count_external_bits(model)
