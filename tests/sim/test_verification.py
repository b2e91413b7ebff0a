"""`verify` on user-edited Verilog, and its reports."""

import json
import logging
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hdcgen.cli.main import run
from hdcgen.core import progress
from hdcgen.golden import CheckError, InputError, save_model
from hdcgen.hdl import generate
from hdcgen.hdl.emit.core_directory import read_design
from hdcgen.sim import verify
from hdcgen.sim.benches import runner
from hdcgen.sim.benches.messages import BenchJob
from hdcgen.sim.benches.runner import run_bench
from hdcgen.sim.benches.shrinking import shrink_samples
from hdcgen.sim.junit import Case, write_junit
from hdcgen.tools.yosys import run_yosys
from support import create_small_baseline, create_small_ghrr, create_small_indexed

MODEL = create_small_baseline("dense", dim=24, classes=3, width=12)
QUICK_OPTIONS = {"simulator": "icarus", "scenarios": ["identity", "random samples", "ties"]}


def write_edited_rtl(directory, module, old, new, model=MODEL):
    """Generate the Verilog in `directory`, and replace the first `old` in one module by `new`."""
    top = generate(model, directory).top
    path = directory / f"{top}{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return directory


def write_rtl_that_corrupts_symbol_seven(directory):
    return write_edited_rtl(
        directory, "", "(s_axis_tdata)", "(s_axis_tdata == 8'd7 ? 8'd8 : s_axis_tdata)"
    )


def read_junit_cases(path):
    suite = ElementTree.parse(path).getroot().find("testsuite")
    return suite.attrib, {case.get("name"): [child.tag for child in case] for case in suite}


@pytest.mark.parametrize(
    ("simulator", "magic"),
    [("icarus", b"\0\0"), pytest.param("verilator", b"$version", marks=pytest.mark.slow)],
)
def test_a_wrong_answer_gives_a_seed_a_small_sample_a_waveform_and_junit(
    tmp_path, simulator, magic
):
    options = QUICK_OPTIONS | {
        "simulator": simulator,
        "rtl": write_rtl_that_corrupts_symbol_seven(tmp_path / "r t l"),
    }
    result = verify(MODEL, seed=7, junit=tmp_path / "j.xml", **options)
    (sample,) = result.failing_samples
    assert 7 in sample and len(sample) == MODEL.config.ngram
    with pytest.raises(CheckError, match=r"--seed 7: random samples, cycle \d+: .* Shrunk to \["):
        result.raise_on_failure()
    assert Path(result.waveform).read_bytes().startswith(magic)
    totals, cases = read_junit_cases(tmp_path / "j.xml")
    assert cases == {"identity": [], "random samples": ["failure"], "ties": ["skipped"]}
    assert (totals["tests"], totals["failures"], totals["skipped"]) == ("3", "1", "1")

    traced_result = verify(MODEL, seed=7, waves=tmp_path / "my waves", **options)
    assert (traced_result.failure, traced_result.waveform) == (
        result.failure,
        str(tmp_path / "my waves"),
    )
    assert (tmp_path / "my waves").stat().st_size > 2000


@pytest.mark.parametrize(
    ("module", "old", "new", "symptom"),
    [
        pytest.param(
            "_selector",
            "finished <= tree_o_last",
            "finished <= 1'b0",
            "hung",
            marks=pytest.mark.slow,
        ),
        ("_skid_buffer_2", "o_ready | ~o_valid", "1'b1", "stalls: AXI violation"),
    ],
)
def test_hangs_and_axi_violations_are_shrunk(tmp_path, module, old, new, symptom):
    result = verify(MODEL, rtl=write_edited_rtl(tmp_path, module, old, new), **QUICK_OPTIONS)
    assert symptom in result.failure.partition("Shrunk to")[2]
    assert sum(map(len, result.failing_samples)) <= 3 and result.waveform


@pytest.mark.slow
def test_a_failing_job_is_shrunk_to_one_token(tmp_path):
    model = create_small_ghrr(dim=2, classes=2)
    path = next(name for name in generate(model, tmp_path).sources if "reporter" in name)
    write_edited_rtl(
        tmp_path, path.removeprefix("hdcgen_ghrr")[:-2], ") > $signed(", ") < $signed(", model
    )
    result = verify(model, simulator="icarus", rtl=tmp_path, scenarios=["codebook sizes"])
    assert list(map(len, result.failing_samples)) == [1]


def test_shrinking_keeps_what_the_failure_needs():
    def is_failing(samples):
        return len(samples) > 1 and any(3 in codes and 9 in codes for codes in samples[1:])

    assert shrink_samples([[1, 2], [5], list(range(40)), [3]], is_failing) == [[], [3, 9]]


def test_a_combinational_loop_is_a_hang(tmp_path):
    loop = "reg ring = 0;\nalways @* if (s_axil_arready) ring <= ~ring;\nendmodule"
    design = read_design(write_edited_rtl(tmp_path, "", "endmodule", loop), MODEL)
    outcome = run_bench(
        design, MODEL, BenchJob(top=design.top, simulator="icarus", timeout_seconds=2)
    )
    assert outcome.failure.startswith("identity: the simulation stopped: ERROR: the core hung")
    assert not outcome.finished


@pytest.mark.parametrize(
    ("call", "start"),
    [pytest.param("$fatal(1, ", "random samples", marks=pytest.mark.slow), ("$error(", "an ")],
)
def test_an_assertion_in_the_verilog_fails_the_run(tmp_path, call, start):
    check = f'always @(posedge aclk) if (m_axis_tvalid) {call}"unexpected result");\nendmodule'
    failure = verify(
        MODEL, rtl=write_edited_rtl(tmp_path, "", "endmodule", check), **QUICK_OPTIONS
    ).failure
    assert failure.startswith(start) and "unexpected result" in failure


@pytest.mark.slow
def test_valid_that_waits_for_ready_is_a_hang(tmp_path):
    write_edited_rtl(
        tmp_path, "", "assign s_axil_rvalid = ", "assign s_axil_rvalid = s_axil_rready & "
    )
    result = verify(
        MODEL, rtl=tmp_path, **QUICK_OPTIONS | {"scenarios": ["identity", "ready after valid"]}
    )
    assert result.failure.startswith("ready after valid") and "hung" in result.failure


@pytest.mark.slow
def test_an_address_that_is_not_latched_is_caught(tmp_path):
    unlatched_case = "case (write ? word_address : s_axil_araddr[7:2])"
    write_edited_rtl(
        tmp_path,
        "_register_bank",
        "read_value = 32'd0;\n    case (word_address)",
        f"read_value = 0; {unlatched_case}",
    )
    assert (
        "concurrent with writes"
        in verify(MODEL, rtl=tmp_path, **QUICK_OPTIONS | {"scenarios": ["registers"]}).failure
    )


@pytest.mark.slow
def test_a_failure_while_loading_is_reported(tmp_path):
    write_edited_rtl(tmp_path, "", "assign s_axil_bvalid = ", "assign s_axil_bvalid = 1'b0 & ")
    result = verify(MODEL, rtl=tmp_path, load=True, **QUICK_OPTIONS)
    assert result.failure.startswith("power up") and result.waveform


def test_broken_verilog_and_a_missing_port_are_failures_in_junit(tmp_path):
    write_edited_rtl(tmp_path / "a", "", "endmodule", "")
    with pytest.raises(CheckError, match="Icarus"):
        verify(MODEL, rtl=tmp_path / "a", junit=tmp_path / "j.xml", **QUICK_OPTIONS)
    assert read_junit_cases(tmp_path / "j.xml")[1] == {"build and run": ["failure"]}
    top = tmp_path / "b" / f"{generate(MODEL, tmp_path / 'b').top}.v"
    top.write_text(top.read_text().replace("m_axis_tlast", "m_axis_end"))
    assert (
        "lacks a port"
        in verify(MODEL, rtl=top.parent, junit=tmp_path / "j.xml", **QUICK_OPTIONS).failure
    )
    assert read_junit_cases(tmp_path / "j.xml")[1] == {"core": ["failure"]}


def test_progress_counts_the_scenarios_that_passed(monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(runner, "_POLL_INTERVAL_SECONDS", 0.01)
    with caplog.at_level(logging.INFO, "hdcgen"):
        assert verify(MODEL, **QUICK_OPTIONS).passed
    assert "Running scenarios: 1 of 3" in caplog.text


def test_junit_escapes_markup_and_replaces_invalid_characters(tmp_path):
    write_junit(tmp_path / "j.xml", "<a>", [Case('"&', failure="]]>\x1b\udc80<b>")])
    failure = ElementTree.parse(tmp_path / "j.xml").find(".//failure")
    assert failure.text == "]]>\ufffd\ufffd<b>"


@pytest.mark.slow
def test_systemverilog_with_an_extra_input_passes_once_that_is_tied(tmp_path):
    write_edited_rtl(
        tmp_path, "", "input  wire aresetn,", "input wire aresetn, input logic [1:0] mode,"
    )
    top = tmp_path / "hdcgen_dense.v"
    top.with_suffix(".sv").write_text(
        top.read_text().replace("~aresetn", "~aresetn | mode != z::RUN")
    )
    (tmp_path / "z.sv").write_text("package z;\n  localparam RUN = 2;\nendpackage\n")
    top.unlink()
    options = QUICK_OPTIONS | {"rtl": tmp_path, "explain": False}
    assert verify(MODEL, ties={"mode": 2}, **options).passed
    assert not verify(MODEL, ties={"mode": 1}, **options).passed
    with pytest.raises(InputError, match="no input mode that can be tied to 4"):
        verify(MODEL, ties={"mode": 4}, **options)


@pytest.mark.slow
def test_a_netlist_of_gates_with_empty_rams_passes_once_loaded(tmp_path):
    model = create_small_indexed(rows=4, classes=2, ngram=2, beat=1, lookahead=0, max_length=15)
    design = generate(model, tmp_path / "rtl")
    for ram in (tmp_path / "rtl").glob("*_ram.v"):
        ram.write_text(ram.read_text().replace("initial $readmemh(IMAGE, words);", ""))
    script = [f"read_verilog {' '.join(design.sources)}", f"synth -flatten -top {design.top}"]
    script += ["setundef -init -random 1", "write_verilog -noattr ../netlist.v"]
    run_yosys(script, cwd=tmp_path / "rtl")
    options = QUICK_OPTIONS | {"rtl": tmp_path, "explain": False}
    assert verify(model, **options).failure.endswith("pass --load")
    assert "power up" in verify(model, load=True, **options).scenarios
    (tmp_path / "hdcgen-synth.json").write_text("{}")  # as `synth -o` leaves
    assert verify(model, **options).passed


def test_a_custom_scenario_runs_from_python_and_the_command_line(tmp_path, capsys):
    script = tmp_path / "my checks.py"
    script.write_text(
        "from hdcgen import golden, sim\n"
        "def check_greeting(bench):\n"
        "    bench.check([bench.model.prepare('hello there')])\n"
        "def expect_four_classes(bench):\n"
        "    assert bench.driver.read('classes') == 4\n"
        "async def async_scenario(bench): ...\n"
        "if __name__ == '__main__':\n"
        "    model = golden.load_model('m')\n"
        "    print(sim.verify(model, simulator='icarus', scenarios=[check_greeting]))\n"
    )
    save_model(MODEL, tmp_path / "m")
    assert "'check greeting': " in subprocess.check_output(
        [sys.executable, script], cwd=tmp_path, text=True
    )
    command = ["verify", str(tmp_path / "m"), "--simulator", "icarus", "--json", "--scenario"]
    assert run([*command, f"{script}:expect_four_classes"]) == 1
    assert "my checks.py, line 5" in json.loads(capsys.readouterr().out)["failure"]
    assert run([*command, f"{script}:async_scenario"]) == 2
    assert run([*command, "check_greeting"]) == 2
    assert "unknown scenario 'check greeting'; this build has identity, " in capsys.readouterr().err


@pytest.mark.slow
def test_coverage_grows_with_the_scenarios_and_names_what_was_missed(tmp_path):
    identity_coverage = verify(MODEL, coverage=True, scenarios=["identity"]).coverage
    full_coverage = verify(MODEL, coverage=tmp_path / "counts.dat").coverage
    for kind, min_fraction in (("lines", 0.9), ("toggles", 0.75), ("functional", 1)):
        identity_counts = getattr(identity_coverage, kind)
        full_counts = getattr(full_coverage, kind)
        assert (
            identity_counts.total
            == full_counts.total
            == full_counts.reached + len(full_counts.missed)
        )
        assert (
            identity_counts.reached < 0.7 * identity_counts.total
            and full_counts.reached >= min_fraction * full_counts.total
        )
    assert "tie for first place" in identity_coverage.functional.missed
    assert any(name.endswith("m_axis_tvalid:0->1") for name in identity_coverage.toggles.missed)
    assert (tmp_path / "counts.dat").read_text().startswith("# SystemC::Coverage")
    with pytest.raises(InputError, match="use the simulator verilator"):
        verify(MODEL, coverage=True, simulator="icarus")
