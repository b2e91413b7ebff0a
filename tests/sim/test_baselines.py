"""The dense and segmented RTL against golden."""

import pytest

from hdcgen.golden import evaluate, preset, train
from hdcgen.hdl import generate
from hdcgen.sim import RtlBackend, verify
from support import create_small_baseline

BUILDS = {
    "dense unfolded": ("dense", {"lanes": 2}),
    "dense folded": ("dense", {"width": 50, "max_length": 600}),
    "dense low density": (
        "dense",
        {"width": 64, "item_density": 0.1, "window": "symbols", "ngram": 4},
    ),
    "segmented unfolded": ("segmented", {"storage": "rom", "window": "vectors"}),
    "segmented folded": ("segmented", {"width": 50, "lanes": 2}),
    "segmented 8-bit": ("segmented", {"segment_bits": 8, "ngram": 2, "alphabet": "ACGT"}),
}


QUICK_BUILDS = ("dense unfolded", "segmented folded")


@pytest.mark.parametrize(
    "build",
    [pytest.param(name, marks=() if name in QUICK_BUILDS else pytest.mark.slow) for name in BUILDS],
)
def test_builds_pass_in_icarus(build):
    engine, settings = BUILDS[build]
    assert verify(create_small_baseline(engine, **settings), simulator="icarus").failure is None


@pytest.mark.parametrize(
    ("build", "module", "old", "new"),
    [
        pytest.param("dense folded", "majority", "'d2048", "'d2047", marks=pytest.mark.slow),
        ("dense folded", "scorer", "empty ? ", "1'b0 ? "),
        ("segmented folded", "segment_picker", " & ~has_winner1", ""),
    ],
)
def test_faults_are_caught(build, module, old, new, tmp_path):
    engine, settings = BUILDS[build]
    model = create_small_baseline(engine, **settings)
    generate(model, tmp_path)
    path = tmp_path / f"hdcgen_{engine}_{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert "RTL" in verify(model, simulator="icarus", rtl=tmp_path, explain=False).failure


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["dense", "segmented"])
def test_no_mismatch_on_langrec(engine, data_set):
    model = train(data_set("langrec") / "train", preset(engine))
    with RtlBackend(model) as backend:
        result = evaluate(model, data_set("langrec") / "test", backend=backend)
    assert (result.samples, result.mismatches) == (21_000, 0)
