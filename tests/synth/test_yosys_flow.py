"""Resource counts from Yosys."""

import pytest

from hdcgen.golden import InputError, load_model
from hdcgen.synth import synthesize
from support import create_small_sparse_model

FOLDED_SETTINGS = {"dim": 4000, "width": 16, "count_bits": 2, "classes": 3, "alphabet": "ACGT"}


@pytest.mark.parametrize(
    "target",
    ["ice40", *(pytest.param(name, marks=pytest.mark.slow) for name in ("ecp5", "xilinx"))],
)
def test_fpga_targets_put_memories_in_block_ram(target):
    result = synthesize(create_small_sparse_model(**FOLDED_SETTINGS), target)
    assert 200 < result.resources["luts"] < 4000
    assert 200 < result.resources["flip_flops"] < 1000  # the classes alone are 12,000 bits
    assert sum(count for name, count in result.resources.items() if "block_rams" in name) > 0
    assert sum(result.resources.values()) == sum(result.cells.values())
    assert "other" not in result.resources


@pytest.mark.slow
def test_generic_counts_increase_with_lanes():
    narrow = synthesize(create_small_sparse_model(**FOLDED_SETTINGS)).resources
    wide = synthesize(create_small_sparse_model(**FOLDED_SETTINGS, lanes=3)).resources
    symbol_bits, item_bits, counter_bits, class_bits = (
        256 * 3,
        4 * 250 * (16 + 18 + 4),
        2 * 4000,
        3 * 4000,
    )
    assert (
        wide["memory_bits"] == symbol_bits + item_bits + counter_bits + class_bits + 32
    )  # and the checksum
    assert narrow["memory_bits"] == wide["memory_bits"] + 4000  # the query, for its later sweeps
    assert wide["gates"] > narrow["gates"] + 200
    assert wide["flip_flops"] > narrow["flip_flops"]


def test_oversized_design_is_rejected_before_synthesis():
    with pytest.raises(InputError, match="--set width=256"):
        synthesize(load_model("langid-sparse"), "ice40")


def test_unknown_target_error_lists_the_valid_targets():
    with pytest.raises(InputError, match="generic, ice40, ecp5, xilinx"):
        synthesize(create_small_sparse_model(), "asic")
