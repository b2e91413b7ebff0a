"""The GHRR accelerator under the cocotb bench, and through the compiled backend."""

import dataclasses
import itertools

import numpy as np
import pytest

from hdcgen.golden import InputError, evaluate, load_model, model_or_preset, preset, train
from hdcgen.golden.ghrr import fixed
from hdcgen.golden.ghrr.encoder import Encoder
from hdcgen.golden.ghrr.queries import Recipe
from hdcgen.hdl import generate
from hdcgen.host.ghrr import JobError
from hdcgen.host.ghrr_registers import Command
from hdcgen.sim import RtlBackend, verify
from hdcgen.sim.gatelevel import workload
from support import create_small_ghrr, generate_corpus

BUILDS = {
    "m1": {"order": 1, "lanes": 3, "dim": 20, "tile": 2, "encode_bits": 16, "search_bits": 4},
    "m2": {},
    "narrow encoder": {"lanes": 4, "encode_lanes": 1, "tile": 2, "search_bits": 4},
    "m3": {"order": 3, "dim": 5, "tile": 4, "encode_bits": 5, "search_bits": 16, "batch": 2},
    "m4": {"order": 4, "dim": 2, "tile": 1, "classes": 3, "parallel": 2, "batch": 2},
    "minimal": {"order": 1, "dim": 1, "classes": 1, "parallel": 1, "batch": 1, "encode_bits": 4},
}


@pytest.mark.parametrize(
    "build",
    [pytest.param(name, marks=[pytest.mark.slow] * (name != "minimal")) for name in BUILDS],
)
def test_builds_pass_in_icarus(build):
    result = verify(create_small_ghrr(**BUILDS[build]), simulator="icarus", seed=3, samples=["abc"])
    assert result.failure is None
    assert "given samples" in result.scenarios


@pytest.mark.slow
def test_build_passes_in_verilator():
    result = verify(create_small_ghrr("ghrr-text", dim=40, lanes=2), samples=["some real text", ""])
    assert result.failure is None
    assert {"given samples", "updates", "bus errors", "reset in mid job"} <= result.scenarios.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ghrr", "ghrr-features", "ghrr-fast4"])
def test_presets_pass(name):
    assert verify(model_or_preset(name, classes=21)).failure is None


# Each fault is a module, its correct text, the faulty text, and part of the expected failure.
FAULTS = {
    "highest index wins a tie": (
        "reporter",
        ") > $signed(best_score",
        ") >= $signed(best_score",
        "ties",
    ),
    "padding lanes compete": ("reporter", " & i_has_candidate", "", "RTL"),
    "bursts ignore pages": ("read_dma", "5'd16 - {1'b0, word_address[3:0]}", "5'd16", "4 KiB"),
    "results at the wrong address": (
        "packer",
        "address <= i_base",
        "address <= i_base + 64",
        "outside",
    ),
    "read errors are ignored": ("read_dma", "bus_rvalid & bus_rresp[1]", "1'b0", "bus errors"),
    "scores are always written": ("reporter", " & job_all_scores", "", "outside"),
    "padding lanes score": ("reporter", ": 18'd0", ": 18'd5", "no class"),
    "no draining": ("control", "if (drained)", "if (1)", "waited for"),
    "no interlock": ("encoder", " & (hazard_stall_count == 2'd0)", "", ""),
}
QUICK_FAULTS = {"results at the wrong address", "padding lanes score", "no interlock"}


@pytest.mark.parametrize(
    "fault",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK_FAULTS)) for name in FAULTS],
)
def test_injected_faults_are_detected(fault, tmp_path):
    module, old, new, symptom = FAULTS[fault]
    model = create_small_ghrr(dim=17, tile=16, lanes=1, parallel=3)
    scenarios = {
        "no draining": ["blocked channels"],
        "read errors are ignored": ["bus errors"],
    }.get(fault, [])
    generate(model, tmp_path)
    path = tmp_path / f"hdcgen_ghrr_{module}.v"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    failure = verify(
        model, simulator="icarus", rtl=tmp_path, scenarios=scenarios, explain=False
    ).failure
    assert failure is not None and symptom in failure


@pytest.mark.slow
def test_energy_is_not_scaled_by_a_saturated_counter():
    model = create_small_ghrr(dim=40, order=1, tile=2, classes=2, parallel=1, counter_bits=8)
    with pytest.raises(InputError, match="raise counter_bits"):
        workload._measure_rtl_cycles(model, model.generate_random_samples(2))


def test_backend_classifies_updates_and_recovers():
    config = preset("ghrr-text", dim=100, lanes=1, parallel=2, batch=3, tile=16)
    model = train(generate_corpus(), config)
    with RtlBackend(model) as backend:
        result = evaluate(
            model,
            [*generate_corpus(seed=1), ("birds", ""), ("birds", "wren " * 999)],
            backend=backend,
        )
        assert (result.mismatches, result.flagged["too_long"]) == (0, 1)
        driver, query = backend.connect(), model.prepare("robin hammer")
        with pytest.raises(JobError, match="codebook channel got an error"):
            driver.run(Command.SEARCH, [query], codebook_address=1 << 30)
        driver.update(2, query, 1)
        driver.update(0, query, -1, shift=model.shift + 2)
        expected = model.updated(2, query, 1).updated(0, query, -1, model.shift + 2)
        assert np.array_equal(driver.read_classes(), expected.classes)
        assert len(expected.classify([query]).find_differing_rows(driver.classify([query]))) == 0


@pytest.mark.slow
def test_the_longest_sum_does_not_overflow_and_a_larger_job_is_rejected():
    model = create_small_ghrr("ghrr-text", dim=2, order=1, ngram=1, batch=2)
    model = dataclasses.replace(model, items=np.full_like(model.items, -127))
    query, recipe = model.prepare("a" * 4095), Recipe(window=16, wildcard=True)
    ((sums, term_counts),) = Encoder(model.items, 1, recipe, 8).encode_sums([query])
    assert np.abs(sums).max() == 127 * term_counts[0] == 127 * 4080 * 16
    expected = fixed.Codebook(model.classes).search(fixed.quantise(sums, term_counts, 18, 8))
    with RtlBackend(model) as backend:
        driver = backend.connect()
        with pytest.raises(ValueError, match="splits batches"):
            driver.search([query, query])
        assert (
            len(expected.find_differing_rows(driver.search([query], **vars(recipe), shift=18))) == 0
        )


@pytest.mark.slow
def test_search_keeps_its_multipliers_busy_at_the_papers_size():
    model = model_or_preset("ghrr", classes=1024)
    config = model.config
    assert (config.dim, config.order, config.parallel * config.values_per_word) == (8000, 2, 256)
    orders = itertools.islice(itertools.permutations("abcde"), 8)
    queries = [model.prepare("".join(order)) for order in orders]
    with RtlBackend(model) as backend:
        driver = backend.connect()
        assert len(model.classify(queries).find_differing_rows(driver.classify(queries))) == 0
    assert driver.counters["search_cycles"] * 256 == 8 * 1024 * 64_000
    assert driver.counters["search_cycles"] / driver.counters["cycles"] >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data", "training", "test"),
    [
        ("ghrr-graph", "umls", "triples.tsv", "triples.tsv"),
        ("ghrr-features", "cardio", "train.csv", "test.csv"),
        (None, "langrec", None, "test"),
    ],
)
def test_real_tasks_have_no_mismatch(data_set, name, data, training, test):
    data_directory = data_set(data)
    model = train(data_directory / training, preset(name)) if name else load_model("langid-ghrr")
    with RtlBackend(model) as backend:
        assert evaluate(model, data_directory / test, backend=backend, limit=200).mismatches == 0
