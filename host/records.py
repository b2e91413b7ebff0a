"""The driver of an accelerator that takes records, and the host's quantisation tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..golden.answers import Answers
from ..golden.encoders.levels import add_host_flags
from .driver import Constants
from .feature_inputs import get_fill_constants
from .ngram import NgramDriver
from .storage import count_index_bits


def round_edges_to_single(edges: np.ndarray) -> np.ndarray:
    """Return `edges` in single precision, for a host whose `double` has 32 bits.

    A value on that host gets the level that the golden model gives to its shortest decimal form.
    """
    largest = np.finfo(np.float32).max
    nearest = np.clip(edges, -largest, largest).astype(np.float32)
    is_above = nearest.astype(str).astype(np.float64) > edges
    with np.errstate(over="ignore"):
        return np.where(is_above, np.nextafter(nearest, np.float32(-np.inf)), nearest)


class RecordDriver(NgramDriver):
    """The driver of `dense-features`, whose sample is one level code for each feature."""

    datasheet_template = "records.md.jinja"
    length_doc = "Values in a sample. One with more or fewer is flagged, and scores 0."

    @staticmethod
    def get_input_constants(model: Any) -> Constants:
        config = model.config
        return {
            "levels": ("Codes on s_axis_tdata from this one up are unknown.", config.levels),
            "features": ("Codes in a sample.", config.effective_max_length),
            "names": (
                "Each feature's name, in UTF-8, in the order to send.",
                model.input_schema.input_names,
            ),
            "edges": (
                "A row for each feature. A value's code is the number of these that it exceeds.",
                model.quantiser.edges.tolist(),
            ),
        } | get_fill_constants(model.input_schema)

    @classmethod
    def get_c_tables(cls, model: Any) -> dict[str, list[int]]:
        edges = round_edges_to_single(model.quantiser.edges)
        return super().get_c_tables(model) | {"edge": edges.view(np.uint32).ravel().tolist()}

    @classmethod
    def count_rom_slice_bits(cls, model: Any) -> int:
        config = model.config
        return (config.levels + config.effective_max_length) * config.slice_width

    @staticmethod
    def count_symbol_bits(model: Any) -> int:
        return count_index_bits(model.config.levels) + count_index_bits(
            model.config.effective_max_length
        )

    @staticmethod
    def get_fixed_length(model: Any) -> int:
        return model.config.effective_max_length

    def classify(self, samples: Sequence[bytes], /, *, all_scores: bool = True) -> Answers:
        return add_host_flags(super().classify(samples, all_scores=all_scores), samples)
