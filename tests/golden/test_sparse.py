"""The sparse golden model, compared with a step-by-step version of the paper's algorithm."""

import dataclasses
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdcgen.golden import Flag, InputError, evaluate, load_model, preset, train
from hdcgen.golden.backend.thinning import Thinning
from hdcgen.golden.encoders import sparse as encoder
from support import (
    SMALL_SPARSE_SETTINGS,
    create_small_sparse_model,
    generate_corpus,
    generate_random_samples,
)


def compute_expected_counts(model, sample):
    n, counts = model.config.ngram, np.zeros(model.config.dim, int)
    for start in range(len(sample) - n + 1):
        gram = sample[start : start + n]
        if max(gram) >= len(model.items):
            continue
        votes = np.zeros_like(counts)
        for k, symbol in enumerate(gram):
            shift = 0
            for other in gram[:k] + gram[k + 1 :]:
                shift ^= model.signatures[other]
            votes += np.roll(model.items[symbol], k + shift)
        counts += 2 * votes > n
    return counts


def compute_expected_thinning(counts, threshold, max_ones, bits=60):
    counts = np.minimum(counts, 2**bits - 1)
    while (counts > threshold).sum() > max_ones:
        threshold += 1
    return counts > min(threshold, 2**bits - 2), threshold > 2**bits - 2


@given(
    dim=st.integers(10, 140),
    ngram=st.integers(1, 9),
    signature_bits=st.integers(0, 9),
    item_density=st.sampled_from([0.1, 0.1, 0.3, 0.5]),
    alphabet=st.sampled_from(["text", "ACGT", "x", "bytes"]),
    count_bits=st.integers(1, 6),
    max_length=st.integers(9, 40),
    samples=st.lists(st.lists(st.sampled_from([0, 0, 1, 2, 3, 26, 255]), max_size=45), max_size=6),
)
def test_answers_equal_the_plain_algorithm(samples, **settings):
    model = create_small_sparse_model(**settings)
    config, samples = model.config, list(map(bytes, samples))
    answers = model.classify(samples)
    assert len(answers) == len(samples)
    for row, sample in enumerate(samples):
        truncated, n = sample[: config.max_length], config.ngram
        counts = compute_expected_counts(model, truncated)
        vector, saturated = compute_expected_thinning(counts, 0, config.dim // 5, config.count_bits)
        scores = [int((vector & class_vector).sum()) for class_vector in model.classes]
        grams = [truncated[start : start + n] for start in range(len(truncated) - n + 1)]
        flags = (
            Flag.TOO_SHORT * all(max(gram) >= len(model.items) for gram in grams)
            | Flag.TOO_LONG * (len(sample) > config.max_length)
            | Flag.UNKNOWN_SYMBOL * any(code >= len(model.items) for code in truncated)
            | Flag.COUNT_SATURATED * saturated
            | Flag.NO_MATCH * (max(scores) == 0)
        )
        assert answers.scores[row].tolist() == scores
        assert (answers.best[row], answers.score[row]) == (scores.index(max(scores)), max(scores))
        assert answers.flags[row] == flags


@given(
    counts=st.lists(st.integers(0, 20), min_size=1, max_size=12),
    threshold=st.integers(0, 15),
    max_ones=st.integers(0, 12),
    bits=st.integers(1, 5),
)
def test_thinning_takes_the_smallest_threshold_that_fits(counts, threshold, max_ones, bits):
    thinning = Thinning(threshold=threshold, max_ones=max_ones, count_bits=bits)
    vectors, saturated = thinning.apply(np.array([counts]))
    vector, expected_saturated = compute_expected_thinning(
        np.array(counts), threshold, max_ones, bits
    )
    assert (vectors[0].tolist(), saturated[0]) == (vector.tolist(), expected_saturated)


def test_ngrams_too_wide_for_one_integer_key_stay_distinct():
    model = create_small_sparse_model(alphabet="bytes", ngram=12, item_density=0.5)
    sample = bytes([1] + [7] * 11 + [2] + [7] * 11)
    actual_counts = model.encoder.sum_terms(model.encoder.find_terms([sample], 100))
    assert actual_counts.tolist() == compute_expected_counts(model, sample).tolist()


def test_answers_do_not_depend_on_batching(monkeypatch):
    model = create_small_sparse_model()
    samples = generate_random_samples(model, 60, 90)
    unbatched_answers = model.classify(samples)
    monkeypatch.setattr(encoder, "_BATCH_ONES", 150)
    monkeypatch.setattr(encoder, "_BLOCK_COUNTS", 500)
    assert unbatched_answers.scores.any()
    assert len(unbatched_answers.find_differing_rows(model.classify(samples))) == 0


def test_tie_picks_lowest_class():
    model = create_small_sparse_model()
    classes = np.zeros_like(model.classes)
    classes[[1, 3]] = True
    answers = dataclasses.replace(model, classes=classes).classify([bytes(range(20))])
    assert answers.scores[0, 1] == answers.scores[0, 3] > 0
    assert answers.best[0] == 1


@pytest.mark.parametrize("threshold", [None, 9])
def test_training_bundles_each_line_apart(threshold):
    examples = generate_corpus()
    model = train(examples, preset("sparse", **SMALL_SPARSE_SETTINGS, threshold=threshold))
    for label, vector in zip(model.labels, model.classes, strict=True):
        counts = sum(
            compute_expected_counts(model, model.prepare(text))
            for name, text in examples
            if name == label
        )
        expected_vector, _ = compute_expected_thinning(
            counts, threshold or 0, 200 if threshold else 40
        )
        assert vector.tolist() == expected_vector.tolist()


def test_training_ignores_the_order_of_samples():
    assert (
        train(generate_corpus(), preset("sparse")).fingerprint
        == train(generate_corpus()[::-1], preset("sparse")).fingerprint
    )


def test_counters_are_sized_for_the_longest_training_sample():
    long_text = " ".join(text for _, text in generate_corpus(100))
    model = train([*generate_corpus(), ("mixed", long_text)], preset("sparse"))
    assert 2**model.config.count_bits - 2 >= len(long_text)
    assert model.classify([model.prepare(long_text)]).flags[0] == 0


def test_score_counters_are_sized_by_the_densest_class():
    assert create_small_sparse_model(density=0.155).score_bits == 5  # 31 ones
    assert create_small_sparse_model(density=0.16).score_bits == 6
    with pytest.raises(InputError, match="score_bits must be at least 6"):
        create_small_sparse_model(density=0.16, score_bits=5)


@pytest.mark.parametrize(
    ("examples", "settings", "message"),
    [
        ([], {}, "no samples"),
        ([("a", "hello there"), ("b", "hi")], {}, "no sample of 'b' has 4 symbols"),
        ([("a", "12345 67890")], {"alphabet": "text"}, "set another alphabet"),
        (generate_corpus(), {"threshold": 5000}, "no ones; lower threshold"),
        ([("a", "hello")], {"dim": 30}, "no ones; raise dim or item_density"),
        (generate_corpus(), {"max_length": 10}, r"over max_length \(10\)"),
        ([("Spam", "hello"), ("spam", "there")], {}, "differ only in case"),
        ([("spam.", "hello"), ("ｓpam", "there")], {}, "differ only in case or form"),
        (
            [("a", "error 404 here"), ("b", "error 500 here")],
            {"density": 0.1, "alphabet": "text"},
            "alphabet=bytes",
        ),
        ([("a", 7)], {}, "must be text, got int"),
        ([(f"label{n}", "hello") for n in range(5000)], {}, "more than 4096 classes"),
    ],
)
def test_training_refuses_data_that_would_give_a_useless_model(examples, settings, message):
    with pytest.raises(InputError, match=message):
        train(examples, preset("sparse", **settings))


def test_small_alphabet_gets_classes_that_differ():
    rng = random.Random(0)
    biases = {"at": [3, 2, 2, 3], "gc": [2, 3, 3, 2]}
    examples = [
        (label, "".join(rng.choices("ACGT", weights, k=200)))
        for label, weights in biases.items()
        for _ in range(300)
    ]
    model = train(examples[::2], preset("sparse", alphabet="ACGT"))
    assert model.config.density < 0.04
    assert evaluate(model, examples[1::2]).accuracy > 0.95


def test_paper_accuracy_on_langrec(data_set):
    model = train(data_set("langrec") / "train", preset("sparse"))
    result = evaluate(model, data_set("langrec") / "test")
    assert (result.samples, result.memory_bits) == (21_000, 210_000)
    assert result.accuracy >= 0.954
    assert model.fingerprint == load_model("langid-sparse").fingerprint


def test_raw_greek_and_bulgarian_are_recognised(data_set):
    model = load_model("langid-sparse")
    for label in ("el", "bg"):
        lines = (data_set("web-sentences") / f"{label}.txt").read_text("utf-8").splitlines()
        assert evaluate(model, [(label, line) for line in lines]).accuracy > 0.7
