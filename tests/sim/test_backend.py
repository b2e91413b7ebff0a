"""The compiled Verilator backend. The quick tests share the build of the default small model."""

import dataclasses
import random

import numpy as np
import pytest

from hdcgen.golden import CheckError, Flag, evaluate, load_model, preset, read_data, train
from hdcgen.hdl import build_design
from hdcgen.host.sparse import SparseDriver
from hdcgen.host.transport import BusError, HangError
from hdcgen.sim import RtlBackend
from hdcgen.sim.verilator.compiled_core import compile_core
from support import SMALL_SPARSE_SETTINGS, WORDS, create_small_sparse_model, generate_random_samples


@pytest.mark.parametrize(
    "width", [None, *(pytest.param(width, marks=pytest.mark.slow) for width in (64, 7))]
)
def test_answers_are_identical_at_every_width(width):
    model = create_small_sparse_model(width=width)
    samples = [*generate_random_samples(model, 300, 600), b"", b"\xff" * 5]
    with RtlBackend(model, jobs=3) as backend:
        assert (
            len(
                create_small_sparse_model()
                .classify(samples)
                .find_differing_rows(backend.classify(samples))
            )
            == 0
        )
        assert len(backend.classify(samples[:1])) == 1
        assert len(backend.classify([])) == 0


def test_full_width_takes_one_symbol_per_cycle():
    with RtlBackend(create_small_sparse_model()) as backend:
        cycles = []
        for length in (100, 1100):
            driver = backend.connect()
            driver.write("query_max_ones", 200)
            driver.classify([bytes(length)])
            cycles.append(driver.transport.cycles)
    assert cycles[1] - cycles[0] == 1000


def test_designs_that_differ_only_in_memory_images_share_a_build():
    design = build_design(create_small_sparse_model())
    with_other_image = dataclasses.replace(
        design, files=design.files | {"hdcgen_sparse_item.hex": "0"}
    )
    assert compile_core(with_other_image, "stream") == compile_core(design, "stream")


@pytest.mark.slow
def test_designs_with_different_logic_have_different_builds():
    folded, full_width = (
        build_design(create_small_sparse_model(width=64)),
        build_design(create_small_sparse_model()),
    )
    assert compile_core(folded, "stream") != compile_core(full_width, "stream")


def test_driver_reports_a_wrong_core_a_refusal_and_a_hang():
    with RtlBackend(create_small_sparse_model()) as backend:
        core = backend.connect().transport
        with pytest.raises(CheckError, match="generate it again"):
            SparseDriver(create_small_sparse_model(seed=1), core).check_identity()
        with pytest.raises(BusError, match="write of the register at 0x00"):
            core.write(0, 1)
        with pytest.raises(HangError, match="1 of 2 results"):
            core.exchange([b"ab"], packets=2, cycle_limit=500)


def assert_rtl_learns_class(model, label, texts):
    """Clear one class in the RTL, train it on `texts`, and check that it equals golden's."""
    index = model.labels.index(label)
    with RtlBackend(model) as backend:
        driver = backend.connect()
        driver.write_class(index, np.zeros(model.config.dim, bool))
        answer = driver.learn(index, [model.prepare(text) for text in texts])
        assert np.array_equal(driver.read_class(index), model.classes[index])
    assert (answer.best[0], answer.score[0]) == (index, model.classes[index].sum())
    assert answer.flags[0] == Flag.LEARNED


@pytest.mark.slow
def test_rtl_learning_matches_golden_on_a_megabyte():
    rng, words = random.Random(0), " ".join(WORDS.values()).split()
    texts = [" ".join(rng.choices(words, k=15)) for _ in range(10_100)]
    assert sum(map(len, texts)) > 1 << 20
    examples = [("a", "quick brown foxes jump over dogs"), *(("b", text) for text in texts)]
    assert_rtl_learns_class(
        train(examples, preset("sparse", **SMALL_SPARSE_SETTINGS, width=64, learning=True)),
        "b",
        texts,
    )


@pytest.mark.slow
@pytest.mark.parametrize("width", [1000, None])
def test_rtl_learning_matches_golden_on_a_langrec_class(data_set, width):
    model = load_model("langid-sparse", width=width, learning=True)
    examples = read_data(data_set("langrec") / "train", model.config)
    assert_rtl_learns_class(model, "es", [text for label, text in examples if label == "es"])


@pytest.mark.slow
@pytest.mark.parametrize("limit", [1000, None])
def test_the_papers_design_has_no_mismatch_on_langrec(data_set, limit):
    model, test_directory = load_model("langid-sparse"), data_set("langrec") / "test"
    with RtlBackend(model) as backend:
        result = evaluate(model, test_directory, backend=backend, limit=limit)
    assert (result.samples, result.mismatches) == (limit or 21_000, 0)
