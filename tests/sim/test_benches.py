"""The cocotb bench on many builds, and on builds with a known fault."""

import pytest

from hdcgen.golden import CheckError, load_model
from hdcgen.golden.answers import HOST_FLAGS
from hdcgen.hdl import generate
from hdcgen.sim import verify
from support import create_small_sparse_model

FOLDED = {"width": 48, "lanes": 2, "learning": True, "count_bits": 4, "learn_bits": 6}
BUILDS = {
    "folded": FOLDED,
    "full_width": {"learning": True},
    "rom": {"storage": "rom", "width": 100, "lanes": 5, "ngram": 3, "alphabet": "ACGT"},
    "one_lane": {"dim": 64, "lanes": 1, "classes": 9, "ngram": 2, "alphabet": "bytes"},
    "one_bit": {"dim": 5, "width": 1, "classes": 1, "ngram": 1, "item_density": 0.4},
    "long_shifts": {"dim": 33, "width": 32, "ngram": 7, "signature_bits": 7, "item_density": 0.4},
    "table": {"rotation": "table"},
    "folded_table": {"rotation": "table", "width": 64, "ngram": 3, "signature_bits": 2},
    "one_symbol": {"dim": 20, "rotation": "table", "ngram": 2, "alphabet": "x"},
    "fixed_thresholds": {"query_threshold": 1, "threshold": 2, "max_length": 20, "learning": True},
}


@pytest.mark.slow
@pytest.mark.parametrize("build", BUILDS)
def test_builds_pass_in_icarus(build):
    assert (
        verify(create_small_sparse_model(**BUILDS[build]), simulator="icarus", seed=1).failure
        is None
    )


@pytest.mark.parametrize(
    ("build", "simulator"),
    [
        ("folded", "icarus"),
        pytest.param("folded", "verilator", marks=pytest.mark.slow),
        pytest.param("full_width", "verilator", marks=pytest.mark.slow),
    ],
)
def test_builds_pass_and_raise_every_flag(build, simulator):
    model = create_small_sparse_model(**BUILDS[build])
    result = verify(model, simulator=simulator, seed=2, samples=["some real text"])
    assert result.failure is None
    assert result.flags_seen == (~HOST_FLAGS).get_names()
    assert {"given samples", "ties", "reset in mid sample", "learning"} <= result.scenarios.keys()


@pytest.mark.slow
@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_the_papers_design_passes(simulator):
    assert verify(load_model("langid-sparse"), simulator=simulator).failure is None


# For each fault: the module, its original text, the replacement, and part of the failure message.
FAULTS = {
    "tie picks the higher class": ("selector", "> best_score", ">= best_score", "the RTL answered"),
    "tree tie picks the higher class": (
        "comparator_tree",
        "i_scores_1 > ",
        "i_scores_1 >= ",
        "the RTL answered",
    ),
    "counters wrap": ("accumulator", "i_vector & ~full", "i_vector", "in the RTL"),
    "density is off by one": ("thinner", "> max_ones", ">= max_ones", "RTL"),
    "reset misses the window": (
        "framer",
        "run <= 2'd0;\n      o_valid",
        "o_valid",
        "X or Z",
    ),
    "chunks do not overlap": ("replayer", "stop - 6'd3", "stop", "long samples"),
    "output ignores ready": ("skid_buffer_2", "o_ready | ~o_valid", "1'b1", "AXI violation"),
    "no reset on valid": ("skid_buffer_2", "o_valid <= 1'b0;", "", "AXI violation"),
    "writes pass while busy": ("", ".locked(busy | ", ".locked(", "was not refused"),
    "busy drops early": ("", "(in_flight != 6'd0)", "1'b0", "busy"),
    "learning races a sample": ("register_bank", "pause = ~", "pause = 1'b0 & ", "racing"),
    "empty writes are refused": ("register_bank", "strobes == 4'd0", "1'b0", "no bytes"),
    "response before the request": (
        "register_bank",
        "s_axil_bvalid = 1'b0;",
        "s_axil_bvalid = s_axil_awready;",
        "no s_axil_aw beat to answer",
    ),
    "result is never sent": ("selector", "finished <= tree_o_last", "finished <= 1'b0", "hung"),
}


QUICK_FAULTS = ("output ignores ready", "response before the request")


def generate_faulty_rtl(directory, fault):
    """Generate the Verilog in `directory` with `fault` applied, and return the model."""
    module, old, new, _ = FAULTS[fault]
    model = create_small_sparse_model(**FOLDED)
    generate(model, directory)
    path = directory / f"hdcgen_sparse{'_' * bool(module)}{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return model


@pytest.mark.parametrize(
    "fault",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK_FAULTS)) for name in FAULTS],
)
def test_faults_are_caught(fault, tmp_path):
    result = verify(
        generate_faulty_rtl(tmp_path, fault), simulator="icarus", rtl=tmp_path, explain=False
    )
    assert FAULTS[fault][3] in (result.failure or "")


@pytest.mark.slow
def test_ram_with_undefined_output_after_a_write_passes(tmp_path):
    model = create_small_sparse_model(**FOLDED)
    generate(model, tmp_path)
    # The checksum's RAM has one word, and so no read register.
    for path in set(tmp_path.glob("*_ram*.v")) - {tmp_path / "hdcgen_sparse_checksum_ram.v"}:
        write = "if (we) words[addr] <= wdata;"
        assert write in path.read_text()
        write_with_undefined_read = "if (we) begin words[addr] <= wdata; word_read <= 'bx; end"
        path.write_text(path.read_text().replace(write, write_with_undefined_read))
    assert verify(model, simulator="icarus", rtl=tmp_path, explain=False).failure is None


@pytest.mark.slow
def test_power_up_state_cannot_write_a_class(tmp_path):
    model = create_small_sparse_model(**FOLDED)
    generate(model, tmp_path)
    # Power up in the middle of a write to class_data, as uninitialised flip-flops may.
    initial_state = """
      initial begin
        class_port.fsm_state = class_port.ACCESS;
        {class_port.lane, class_port.word_index} = 0;
        {class_port.memory_base, class_port.memory_slice} = 0;
        {registers.write, registers.data, repeater.o_valid} = {1'b1, 32'hffffffff, 1'b0};
      end
    endmodule"""
    top = tmp_path / "hdcgen_sparse.v"
    top.write_text(top.read_text().replace("endmodule", initial_state))
    assert verify(model, simulator="icarus", rtl=tmp_path, explain=False).failure is None
    memory = tmp_path / "hdcgen_sparse_class_port.v"
    memory.write_text(memory.read_text().replace(" & ~rst", ""))
    assert verify(model, simulator="icarus", rtl=tmp_path, explain=False).failure is not None


def test_missing_image_or_syntax_error_reports_the_simulator_message(tmp_path):
    model = create_small_sparse_model()
    generate(model, tmp_path)
    (tmp_path / "hdcgen_sparse_item.hex").unlink()
    with pytest.raises(CheckError, match=r"hdcgen_sparse_item\.hex"):
        verify(model, simulator="icarus", rtl=tmp_path, explain=False).raise_on_failure()
    (tmp_path / "hdcgen_sparse_window.v").write_text("module (")
    with pytest.raises(CheckError, match=r"hdcgen_sparse_window\.v.*syntax error"):
        verify(model, simulator="icarus", rtl=tmp_path, explain=False)
