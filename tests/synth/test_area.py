"""Area per block, and its estimates."""

import pytest

from hdcgen.hdl import build_design
from hdcgen.hdl.asic.technology import TECHNOLOGIES
from hdcgen.hdl.asic.variant import list_macros
from hdcgen.synth import area
from hdcgen.synth.asic.mapping import map_design
from hdcgen.synth.asic.platforms import find_platform_directory, open_library
from support import create_small_baseline, create_small_ghrr, create_small_indexed


@pytest.mark.slow
@pytest.mark.parametrize("target", TECHNOLOGIES)
@pytest.mark.parametrize(
    "model", [create_small_indexed(), create_small_baseline("dense", width=8), create_small_ghrr()]
)
def test_block_areas_sum_to_the_mapped_area_and_exceed_the_lower_bound(pdk, model, target):
    design, technology = build_design(model), TECHNOLOGIES[target]
    directory = find_platform_directory(target, pdk)
    block_areas = area.measure_um2_by_block(design, technology, directory)
    total_area = map_design(
        design, open_library(target, directory, list_macros(design, technology))
    ).area_um2
    assert (
        sum(block_areas.values()) == pytest.approx(total_area)
        and block_areas.get("top", 0) < 0.05 * total_area
    )
    assert 0 < area.compute_min_area_um2(design, technology) < total_area
    if technology is area.REFERENCE_TECHNOLOGY:
        estimate = area.NAND_UM2 * sum(area.estimate_gates_by_block(design).values())
        assert estimate == pytest.approx(total_area, rel=0.4)
