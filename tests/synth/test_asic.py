"""Small designs through Yosys, OpenROAD and gate-level simulation."""

import dataclasses
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from hdcgen.cli.main import run
from hdcgen.golden import CheckError, InputError, MissingToolError, save_model
from hdcgen.hdl import generate
from hdcgen.sim import verify
from hdcgen.sim.gatelevel import workload
from hdcgen.synth import implement
from hdcgen.synth.asic import flow, power, stages
from hdcgen.synth.asic.packing import pack_boxes
from hdcgen.tools.openroad import format_tcl_variables, run_openroad
from support import (
    create_small_ghrr,
    create_small_sparse_model,
    generate_corpus,
    read_directory_tree,
    write_corpus,
)

MACRO_SETTINGS = {"dim": 512, "width": 16, "classes": 3, "count_bits": 3, "signature_bits": 2}
ROM_SETTINGS = {
    "dim": 16,
    "classes": 2,
    "ngram": 3,
    "item_density": 0.3,
    "count_bits": 3,
    "storage": "rom",
}
TEXTS = [text for _, text in generate_corpus(per_label=2)]


@pytest.fixture(scope="module")
def placed_rom_design(openroad):
    return implement(create_small_sparse_model(**ROM_SETTINGS), samples=TEXTS)


@pytest.fixture(scope="module")
def placed_macro_design(openroad):
    return implement(create_small_sparse_model(**MACRO_SETTINGS), samples=TEXTS)


def check_timing_and_totals(result):
    """Assert that `result` meets timing at 500 MHz, and that its blocks sum to its totals."""
    assert result.macro_area_um2 < result.area_um2 < result.core_area_um2
    assert result.fmax_mhz >= result.clock_mhz == 500
    assert result.setup_slack_ns >= 0 and result.hold_slack_ns >= 0
    assert result.max_capacitance_violations == result.max_slew_violations == 0
    energy, blocks = result.energy, result.blocks.values()
    assert {"accumulator", "clock_tree"} <= result.blocks.keys()
    assert sum(block.area_um2 for block in blocks) == pytest.approx(result.area_um2)
    block_energy = sum(block.energy_pj_per_sample for block in blocks)
    assert block_energy == pytest.approx(energy.energy_pj_per_sample)
    expected_energy = energy.power_mw * energy.cycles_per_sample * 2  # 2 ns per cycle
    assert energy.energy_pj_per_sample == pytest.approx(expected_energy)
    assert 1 < energy.energy_bound_pj_per_sample / energy.energy_pj_per_sample < 1.3
    assert energy.annotated_pins == 1


def test_rom_design_meets_timing_and_blocks_sum_to_the_totals(placed_rom_design):
    check_timing_and_totals(placed_rom_design)


@pytest.mark.slow
def test_macro_design_meets_timing_and_blocks_sum_to_the_totals(placed_macro_design):
    assert placed_macro_design.macros >= 4 and placed_macro_design.clock_gates > 20
    assert "class_memory" in placed_macro_design.blocks
    check_timing_and_totals(placed_macro_design)


@pytest.mark.slow
def test_energy_depends_on_the_workload(placed_macro_design):
    baseline = placed_macro_design.energy
    assert baseline.leakage_mw < baseline.idle_power_mw < 0.7 * baseline.power_mw
    # The cycle count is the same, but the encoder stops toggling once one letter fills its window.
    constant_input = implement(
        create_small_sparse_model(**MACRO_SETTINGS), samples=["a" * len(text) for text in TEXTS]
    )
    assert constant_input.energy.power_mw < 0.95 * baseline.power_mw
    assert (
        constant_input.blocks["shifter"].activity
        < 0.3 * placed_macro_design.blocks["shifter"].activity
    )
    shorter = implement(
        create_small_sparse_model(**MACRO_SETTINGS), samples=[text[:20] for text in TEXTS]
    ).energy
    assert shorter.energy_pj_per_sample < 0.7 * baseline.energy_pj_per_sample


def test_faulty_netlist_is_detected(placed_rom_design, monkeypatch):
    model, original = create_small_sparse_model(**ROM_SETTINGS), flow.GateModel

    def create_faulty_gate_model(netlist, *args):
        flip_flop = next(
            i for i in netlist.instances if re.match(r"scorer.*total_q_bit0_reg$", i.name)
        )
        flip_flop.nets["D"] = netlist.ports["aresetn"]
        return original(netlist, *args)

    monkeypatch.setattr(flow, "GateModel", create_faulty_gate_model)
    with pytest.raises(CheckError, match="the netlist differs from golden at sample"):
        implement(model, samples=TEXTS)


def test_incomplete_activity_annotation_is_rejected(placed_rom_design, monkeypatch):
    original = power.format_saif
    monkeypatch.setattr(
        power, "format_saif", lambda *args: original(*args).replace("shifter__", "other__")
    )
    with pytest.raises(CheckError, match="of the pins took their activity"):
        implement(create_small_sparse_model(**ROM_SETTINGS), samples=TEXTS)


def test_power_liberty_copy_has_no_delay_arcs_and_keeps_the_rest():
    delay_arc = """timing () { related_pin : clk; timing_type : rising_edge;
        cell_rise(scalar) { values ("0.2"); } rise_transition(scalar) { values ("0.1"); } }"""
    template = """cell(ram) { interface_timing : true;
        bus(q) { direction : output; memory_read() { address : a; } %s }
        pin(we) { timing() { timing_type : setup_rising; rise_constraint(scalar) { values (1); } }
            internal_power() { rise_power(scalar) { values ("2.6"); } } } }"""
    assert power.remove_delay_arcs(template % delay_arc) == template % ""


def prepend_tcl(monkeypatch, prefixes):
    """Run `prefixes[name]` before the Tcl script of each stage `name`."""
    read_script = stages._read_tcl_script
    monkeypatch.setattr(
        stages, "_read_tcl_script", lambda name: prefixes.get(name, "") + read_script(name)
    )


@pytest.mark.slow
def test_illegal_placement_is_retried_with_the_diamond_legalizer_and_then_fails(
    placed_macro_design, monkeypatch
):
    # Recent versions of detailed_placement return normally with an illegal result.
    mock_legalizer = """rename detailed_placement real_placement
    proc detailed_placement {args} {
        if {%d && "-use_diamond_legalizer" in $args} {real_placement {*}[lrange $args 0 1]}
    }
    """
    prepend_tcl(monkeypatch, {"clock": mock_legalizer % True})
    assert (
        implement(create_small_sparse_model(**MACRO_SETTINGS)).area_um2
        == placed_macro_design.area_um2
    )
    monkeypatch.undo()
    prepend_tcl(monkeypatch, {"clock": mock_legalizer % False})
    with pytest.raises(CheckError, match="placement checks failed"):
        implement(create_small_sparse_model(**MACRO_SETTINGS))


@pytest.mark.slow
def test_capacitance_and_slew_violations_are_repaired_or_reported(openroad, monkeypatch, caplog):
    skip_repair = "proc repair_design {args} {}\n"
    skipped_stages = {"place": skip_repair}
    prepend_tcl(monkeypatch, skipped_stages)
    repaired = implement(create_small_sparse_model(**MACRO_SETTINGS))
    assert repaired.max_capacitance_violations == repaired.max_slew_violations == 0
    assert "maximum capacitance" not in caplog.text
    monkeypatch.undo()
    prepend_tcl(monkeypatch, skipped_stages | {"limits": skip_repair})
    result = implement(create_small_sparse_model(**MACRO_SETTINGS))
    assert result.max_capacitance_violations > 0 and result.max_slew_violations > 0
    assert f"{result.max_capacitance_violations} pins exceed their maximum" in caplog.text
    assert "max capacitance" in result.files["timing.txt"].read_text()


def test_orfs_constraints_give_both_clocks_the_same_latency(placed_rom_design, pdk, tmp_path):
    design = generate(create_small_sparse_model(**ROM_SETTINGS), tmp_path)
    stage_directory = placed_rom_design.files["netlist.v"].parent
    script = format_tcl_variables(
        {
            "liberty": pdk / "nangate45/lib/NangateOpenCellLibrary_typical.lib",
            "database": stage_directory / "design.odb",
        }
    )
    script += """read_liberty $liberty
    read_db $database
    read_sdc orfs/nangate45/constraint.sdc
    report_checks -from [get_ports s_axis_tvalid] -digits 2 > ideal.txt
    set_propagated_clock [all_clocks]
    report_checks -from [get_ports s_axis_tvalid] -digits 2 > propagated.txt
    """
    run_openroad(script, cwd=tmp_path)
    ideal_delays, propagated_delays = (
        re.findall(r"(\S+) +\S+ +clock network delay", (tmp_path / name).read_text())
        for name in ("ideal.txt", "propagated.txt")
    )
    assert ideal_delays[:2] == ["0.29", "0.29"] and propagated_delays[0] == "0.29"
    assert "August 2026" in design.files["orfs/nangate45/config.mk"]


def test_gate_level_simulation_times_out(placed_rom_design, monkeypatch):
    monkeypatch.setattr("hdcgen.sim.verilator.compiled_core.get_tool_timeout", lambda: 0.05)
    with pytest.raises(CheckError, match=r"did not finish in 0.05 s.*HDCGEN_TIME_LIMIT"):
        implement(create_small_sparse_model(**ROM_SETTINGS), samples=100)


def test_command_prints_the_documented_keys_and_copies_the_files(
    placed_rom_design, tmp_path, capsys
):
    save_model(create_small_sparse_model(**ROM_SETTINGS), tmp_path / "m")
    data = write_corpus(tmp_path / "data", generate_corpus(per_label=2))
    options = ["--target", "nangate45", "--data", str(data), "-o", str(tmp_path / "out")]
    generate(create_small_sparse_model(**ROM_SETTINGS), tmp_path / "out")
    generated = read_directory_tree(tmp_path / "out")
    assert run(["synth", str(tmp_path / "m"), *options, "--json"]) == 0
    assert read_directory_tree(tmp_path / "out").items() > generated.items()
    report = json.loads(capsys.readouterr().out)
    assert report["energy_pj_per_sample"] == placed_rom_design.energy.energy_pj_per_sample
    assert {"area_um2", "core_area_um2", "fmax_mhz"} <= report.keys()
    assert report["max_capacitance_violations"] == report["max_slew_violations"] == 0
    assert "drc_violations" not in report
    assert "module hdcgen_sparse" in (tmp_path / "out" / "netlist.v").read_text()
    assert run(["synth", str(tmp_path / "m"), *options]) == 0
    assert re.search(r"\naccumulator +[\d,.]+ +[\d,.]+ +[\d,.]+ +0\.\d+\n", capsys.readouterr().out)


@pytest.mark.slow
def test_unreachable_clock_falls_back_to_fmax(openroad, caplog):
    model = create_small_sparse_model(
        dim=8, classes=1, ngram=1, item_density=0.5, storage="rom", count_bits=2
    )
    result = implement(model, clock_mhz=4000)
    assert 500 < result.clock_mhz == result.fmax_mhz < 4000 and result.setup_slack_ns >= 0
    assert "not at 4000" in caplog.text


@pytest.mark.parametrize("target", ["nangate45", pytest.param("sky130hd", marks=pytest.mark.slow)])
def test_area_comes_from_yosys_without_openroad(target, pdk, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "a b$[x]").symlink_to(pdk)
    result = implement(
        create_small_sparse_model(**MACRO_SETTINGS),
        target,
        pdk=tmp_path / "a b$[x]",
        samples=3,
        route=True,
    )
    assert result.area_um2 > 5000 and result.fmax_mhz is None and result.energy is None
    assert bool(result.macros) == (target == "nangate45") and result.clock_gates > 20
    assert "install OpenROAD" in result.missing[0]


def test_failing_stage_reports_the_tool_error_and_log_path(pdk, tmp_path, monkeypatch):
    mock_openroad = tmp_path / "openroad"
    script = '[ "$1" = -version ] && echo fake && exit\necho "[ERROR IFP-0001] no rows"\nexit 1\n'
    mock_openroad.write_text(f"#!/bin/sh\n{script}")
    mock_openroad.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(CheckError, match=r"IFP-0001\] no rows \(log: (.*)\)") as failure:
        implement(create_small_sparse_model(**MACRO_SETTINGS))
    assert "no rows" in Path(re.search(r"log: (.*)\)", str(failure.value))[1]).read_text()


def test_invalid_input_is_rejected_before_any_tool_runs(tmp_path, monkeypatch):
    model = create_small_sparse_model()
    monkeypatch.delenv("HDCGEN_PDK", raising=False)
    with pytest.raises(MissingToolError, match="--pdk or HDCGEN_PDK"):
        implement(model)
    with pytest.raises(InputError, match="has no sky130hd/lib/"):
        implement(model, "sky130hd", pdk=tmp_path)
    with pytest.raises(InputError, match="between 1 and 5000 MHz"):
        implement(model, clock_mhz=float("nan"))
    assert run(["synth", "sparse", "--target", "ice40", "--route"]) == 2


@pytest.mark.parametrize("seed", range(5))
def test_packed_macros_are_inside_the_core_and_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([[20.0, 40], [80, 60], [30, 30]], 30)
    side = np.sqrt(sizes.prod(axis=1).sum() / 0.6)
    lower_left = pack_boxes(rng.random((30, 2)) * side, sizes, side)
    upper_right = lower_left + sizes
    assert lower_left.min() >= -1e-6 and upper_right.max() <= side + 1e-6
    overlap = np.minimum(upper_right[:, None], upper_right) - np.maximum(
        lower_left[:, None], lower_left
    )
    assert ((overlap > 1e-6).all(axis=2) == np.eye(30)).all()
    assert pack_boxes(lower_left, sizes, 0.7 * side) is None


@pytest.mark.slow
def test_ghrr_window_agrees_with_the_whole_job(openroad, monkeypatch):
    model = create_small_ghrr(dim=80, tile=4, parallel=2, batch=2, encode_bits=4, search_bits=4)
    whole_job = implement(model, samples=2)
    assert whole_job.energy.window_drift is None
    assert whole_job.energy_pj_per_similarity == pytest.approx(
        whole_job.energy.energy_pj_per_sample / 7
    )
    monkeypatch.setattr(workload, "_MAX_CELL_CYCLES", 0)
    # the reversed labels change the cache key
    windowed = implement(dataclasses.replace(model, labels=model.labels[::-1]), samples=2)
    assert windowed.energy.window_drift < 0.03 and windowed.energy.checked_samples == 1
    assert windowed.energy_pj_per_similarity == pytest.approx(
        whole_job.energy_pj_per_similarity, rel=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("target", ["nangate45", "sky130hd"])
def test_routed_netlist_is_clean_and_passes_the_whole_bench(target, openroad, tmp_path):
    import klayout.db

    model = create_small_sparse_model(**ROM_SETTINGS)
    result = implement(model, target, samples=10, route=True)
    assert result.drc_violations == result.antenna_violations == 0
    assert result.max_capacitance_violations == result.max_slew_violations == 0
    assert result.files["layout.png"].read_bytes().startswith(b"\x89PNG")
    if target == "nangate45":
        layout = klayout.db.Layout()
        layout.read(str(result.files["design.gds"]))
        top = layout.cell("hdcgen_sparse")
        assert top.child_instances() > result.cells
        assert top.shapes(layout.layer(13, 0)).size() > 100  # metal2
        assert layout.cell("DFF_X1").shapes(layout.layer(9, 0)).size()  # its polysilicon
    # Icarus simulates each clock edge through the tree, independently of the gate-level model.
    for name in ("netlist.v", "cells.v"):
        shutil.copy(result.files[name], tmp_path)
    assert verify(model, simulator="icarus", rtl=tmp_path).failure is None


def test_wire_parser_changes_layer_at_each_via():
    from hdcgen.synth.asic.picture import _parse_wire_segments

    text = (
        "UNITS DISTANCE MICRONS 10 ;\nNETS 1 ;\n- a + ROUTED metal3 ( 10 10 0 ) ( 30 * ) via3_2\n"
        "( * 50 ) via3_2 via2_5 RECT ( 1 1 2 2 ) ( * 60 )\nNEW metal2 ( 0 0 ) via1_4 ;"
    )
    assert {layer: lines.tolist() for layer, lines in _parse_wire_segments(text)} == {
        "metal 2": [[[3, 5], [3, 6]]],
        "metal 3": [[[1, 1], [3, 1]]],
        "metal 4": [[[3, 1], [3, 5]]],
    }
