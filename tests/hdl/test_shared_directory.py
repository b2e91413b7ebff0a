"""Several cores, and the outputs of several commands, in one directory."""

import os
import re
import shutil
import stat

import pytest

from hdcgen.golden import InputError
from hdcgen.hdl import generate
from hdcgen.hdl.emit.core_directory import read_design
from hdcgen.hdl.emit.output_directory import write_output_directory
from hdcgen.sim import verify
from support import create_small_indexed, create_small_sparse_model, read_directory_tree

ALPHA, BETA = create_small_indexed(), create_small_indexed(seed=1, classes=3)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """A directory with the cores `alpha` and `beta`, and its files before `beta` was added."""
    directory = tmp_path_factory.mktemp("cores")
    generate(ALPHA, directory, prefix="alpha")
    alpha_files = read_directory_tree(directory)
    generate(BETA, directory, prefix="beta", force=True)
    return directory, alpha_files


@pytest.fixture
def directory(generated, tmp_path):
    return shutil.copytree(generated[0], tmp_path / "cores")


def write_output(directory, command, files, force=False):
    write_output_directory(directory, files, {}, manifest=f"hdcgen-{command}.json", force=force)


def edit_file(path):
    path.write_text(path.read_text() + "// edited\n")


def test_second_core_leaves_the_first_unchanged(generated):
    directory, alpha_files = generated
    files = read_directory_tree(directory)
    assert files.items() > alpha_files.items()
    assert all(name.startswith("beta") for name in files.keys() - alpha_files.keys())
    assert b"`alpha`" in files["datasheet.md"] and b"`beta`" in files["beta_datasheet.md"]
    config = directory / "beta_orfs" / "nangate45" / "config.mk"
    sources = re.findall(r"\$\(HERE\)/(\S+)", config.read_text())
    assert len(sources) > 2 and all((config.parent / source).is_file() for source in sources)


def test_regenerating_one_core_changes_only_its_files(directory):
    before = read_directory_tree(directory)
    generate(create_small_sparse_model(), directory, prefix="beta")
    generate(BETA, directory, prefix="beta")
    generate(ALPHA, directory, prefix="alpha")
    assert read_directory_tree(directory) == before


def test_core_whose_file_names_collide_with_another_is_refused(directory):
    before = read_directory_tree(directory)
    with pytest.raises(InputError, match=r"alpha_driver\.h belongs to another output"):
        generate(BETA, directory, prefix="alpha_driver")
    assert read_directory_tree(directory) == before


def test_each_model_reads_only_its_core(directory):
    (directory / "user_cell.v").write_text("module user_cell; endmodule\n")
    write_output(directory, "synth", {"netlist.v": b"module beta; endmodule", "cells.v": b""})
    for model, top in ((ALPHA, "alpha"), (BETA, "beta")):
        design = read_design(directory, model)
        assert design.top == top and not design.has_uninitialised_rams
        assert {name for name in design.files if not name.startswith(top)} == {"user_cell.v"}
    assert verify(BETA, simulator="icarus", rtl=directory, scenarios=["registers"]).passed
    (directory / "beta.v").unlink()
    design = read_design(directory, BETA)
    assert design.has_uninitialised_rams and design.files.keys() == {
        "netlist.v",
        "cells.v",
        "user_cell.v",
    }


def test_edited_core_is_selected_among_cores_of_one_model(directory):
    generate(ALPHA, directory, prefix="gamma")
    edit_file(directory / "gamma.v")
    assert read_design(directory, ALPHA).top == "gamma"
    edit_file(directory / "alpha.v")
    with pytest.raises(InputError, match="holds the cores alpha, gamma; choose one with --prefix"):
        read_design(directory, ALPHA)
    assert read_design(directory, ALPHA, "gamma").top == "gamma"


def test_file_of_another_command_is_replaced_only_with_force(tmp_path):
    write_output(tmp_path, "synth", {"netlist.v": b"asic"})
    with pytest.raises(InputError, match=r"another output, which hdcgen-synth\.json lists"):
        write_output(tmp_path, "board", {"netlist.v": b"fpga"})
    write_output(tmp_path, "board", {"netlist.v": b"fpga"}, force=True)
    write_output(tmp_path, "synth", {}, force=True)
    assert (tmp_path / "netlist.v").read_bytes() == b"fpga"


def test_replaced_file_keeps_its_mode_and_its_links_keep_their_contents(tmp_path):
    output = tmp_path / "output"
    write_output(output, "report", dict.fromkeys(("private", "linked", "copied"), b"old"))
    (output / "private").chmod(0o600)
    (output / "linked").rename(tmp_path / "target")
    (output / "linked").symlink_to(tmp_path / "target")
    os.link(output / "copied", tmp_path / "backup")
    write_output(output, "report", dict.fromkeys(("private", "linked", "copied"), b"new"))
    assert stat.S_IMODE((output / "private").stat().st_mode) == 0o600
    assert (output / "linked").read_bytes() == (output / "copied").read_bytes() == b"new"
    assert (tmp_path / "target").read_bytes() == (tmp_path / "backup").read_bytes() == b"old"
