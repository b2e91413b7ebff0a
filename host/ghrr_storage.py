"""Counting the bits of the GHRR core's on-chip buffers."""

from ..golden.ghrr.model import GhrrModel
from .ghrr_layout import TOKEN_BITS, Layout
from .storage import count_index_bits

_RUNNING_SUM_CONTROL_BITS = 3  # the control bits that travel with each partial sum


def _count_fifo_bits(width: int, min_depth: int) -> int:
    return width << count_index_bits(min_depth)


def _count_running_sum_bits(layout: Layout, lanes: int, slots: int, depth: int) -> int:
    tile_sum_bits = layout.count_sum_bits(min(layout.tile, layout.config.word_count))
    queue_bits = _count_fifo_bits(lanes * tile_sum_bits + _RUNNING_SUM_CONTROL_BITS, slots)
    return queue_bits + lanes * layout.count_sum_bits() * depth


def count_buffer_bits(model: GhrrModel) -> int:
    """Return the bits of every RAM in the core for `model`."""
    config, layout = model.config, Layout(model.config, model.capacity)
    encoding, group_count = layout.encoding, layout.count_groups(model.capacity)
    encoder_values = encoding.tile * encoding.config.values_per_word
    return (
        TOKEN_BITS * layout.max_input_entries
        + _count_fifo_bits(sum(encoding.step_fields.values()), encoding.step_queue_depth)
        + encoder_values * (2 * config.encode_bits + encoding.term_bits)
        + 2 * config.batch * layout.tile * config.values_per_word * config.search_bits
        + _count_running_sum_bits(layout, config.parallel, config.batch, group_count * config.batch)
        + _count_running_sum_bits(encoding, 1, 1, config.batch)
        + _count_running_sum_bits(layout, 1, config.parallel, group_count * config.parallel)
        + _count_fifo_bits(8 * (layout.item_bytes + layout.class_bytes), config.prefetch)
    )
