"""The record encoder's RTL against golden, and the C that quantises for it."""

import ctypes
import re
import subprocess

import numpy as np
import pytest

from hdcgen.golden import Flag, evaluate, model_or_preset, preset, train
from hdcgen.hdl import generate
from hdcgen.sim import RtlBackend, verify

BUILDS = {
    "unfolded": {"features": 8, "lanes": 2},
    "folded": {"features": 5, "levels": 5, "width": 50},
    "one byte": {"features": 1, "levels": 256, "storage": "rom"},
    "longer than the replay buffer": {"features": 300, "levels": 2, "width": 60},
}


def create_record_model(**changes):
    return model_or_preset("dense-features", **({"dim": 120, "classes": 5} | changes))


@pytest.mark.parametrize(
    "build",
    [pytest.param(name, marks=() if name == "folded" else pytest.mark.slow) for name in BUILDS],
)
def test_builds_pass_in_icarus(build):
    model = create_record_model(**BUILDS[build])
    out_of_range_row = [9.0] * model.config.features
    result = verify(
        model,
        simulator="icarus",
        samples=[out_of_range_row, "0.5", np.zeros(len(out_of_range_row) + 1)],
    )
    assert result.failure is None
    assert {"too_short", "too_long", "clipped"} <= set(result.flags_seen)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "old", "new"),
    [
        ("record_framer", "!= ", "> "),
        ("record_memory", "id_base + 4'd5", "id_base + 4'd4"),
        ("scorer", " | o_flags[1]", ""),
    ],
)
def test_faults_are_caught(module, old, new, tmp_path):
    model = create_record_model(**BUILDS["folded"])
    generate(model, tmp_path)
    path = tmp_path / f"hdcgen_dense_features_{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert "RTL" in verify(model, simulator="icarus", rtl=tmp_path).failure


def test_c_quantises_as_golden_does_and_names_stay_text(tmp_path):
    names = ['a"*/ ??/\\', "$b\n#error `x`", "größe"]
    rows = np.random.default_rng(0).normal(size=(40, 3)) * [1e-30, -1e30, 0]
    examples = [(k % 2, dict(zip(names, row, strict=True))) for k, row in enumerate(rows)]
    model = train(examples, preset("dense-features", dim=64, epochs=1))
    generate(model, tmp_path, prefix="Mine")
    (tmp_path / "names.c").write_text('#include "Mine.h"\nconst char *names[] = MINE_NAMES;\n')
    strict_flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
    command = [
        "cc",
        *strict_flags,
        "-shared",
        "-fPIC",
        "Mine_driver.c",
        "names.c",
        "-o",
        "driver.so",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    library, codes = ctypes.CDLL(str(tmp_path / "driver.so")), ctypes.create_string_buffer(3)
    c_names = (ctypes.c_char_p * 3).in_dll(library, "names")
    assert [name.decode() for name in c_names] == model.input_schema.input_names
    edges = model.quantiser.edges.T
    for row in (*rows, *edges, *np.nextafter(edges, [np.inf, np.inf, 0])):
        assert library.Mine_quantise((ctypes.c_double * 3)(*row), codes) == 0
        assert codes.raw == model.prepare(row)
    assert library.Mine_quantise((ctypes.c_double * 3)(0, np.nan, 0), codes) != 0


@pytest.mark.slow
@pytest.mark.parametrize("width", [120, 32])
def test_617_features_in_the_time_that_the_datasheet_gives(width, tmp_path):
    model = create_record_model(features=617, width=width)
    datasheet = generate(model, tmp_path).files["datasheet.md"]
    documented_cycles = int(
        re.search(r"sample \| 617 \|\n.*\n.*about \| ([\d,]+)", datasheet)[1].replace(",", "")
    )
    samples = [*model.generate_random_samples(20), model.prepare([9] * 617), bytes(616), bytes(618)]
    with RtlBackend(model, jobs=1) as backend:
        answers = backend.classify(samples)
        assert not len(model.classify(samples).find_differing_rows(answers))
        assert answers.flags[20] == Flag.CLIPPED
        driver = backend.connect()
        driver.classify(samples[:1], all_scores=False)
        assert driver.transport.cycles == pytest.approx(documented_cycles, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("width", [None, 64])
def test_no_mismatch_on_cardio(width, data_set):
    model = train(data_set("cardio") / "train.csv", preset("dense-features", width=width))
    with RtlBackend(model) as backend:
        result = evaluate(model, data_set("cardio") / "test.csv", backend=backend)
    assert (result.samples, result.mismatches) == (532, 0) and result.accuracy >= 0.85
