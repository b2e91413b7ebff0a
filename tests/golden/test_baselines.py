"""The dense and segmented models, compared with step-by-step versions of their definitions."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdcgen.golden import Flag, InputError, evaluate, load_model, predict, preset, save_model, train
from hdcgen.golden.backend.bits import pack, sum_columns
from hdcgen.golden.backend.majority import compute_threshold_step
from hdcgen.golden.encoders import base as encoder
from support import create_small_baseline, generate_corpus, generate_random_samples

BASELINES = ["dense", "segmented"]
SAMPLES = st.lists(st.lists(st.sampled_from([0, 0, 1, 2, 3, 26, 255]), max_size=45), max_size=6)


def list_ngrams(model, sample):
    n, truncated = model.config.ngram, sample[: model.config.effective_max_length]
    grams = (truncated[start : start + n] for start in range(len(truncated) - n + 1))
    return [gram for gram in grams if max(gram) < len(model.items)]


def compute_dense_query(model, grams):
    counts = np.zeros(model.config.dim, int)
    for gram in grams:
        counts += sum(np.roll(model.items[code], k).astype(int) for k, code in enumerate(gram)) % 2
    if model.config.item_density == 0.5:
        return 2 * counts > len(grams)
    return counts > len(grams) * compute_threshold_step(model.config) / 4096


def compute_segmented_query(model, grams):
    size, segments = model.config.segment_bits, model.config.segment_count
    counts = np.zeros((size, segments), int)
    for gram in grams:
        total = sum(np.roll(model.items[code], k).astype(int) for k, code in enumerate(gram))
        counts[total % size, np.arange(segments)] += 1
    return (np.arange(size)[:, None] == counts.argmax(axis=0)).ravel()


def check_answers(model, samples, compute_query, match_bits):
    samples = list(map(bytes, samples))
    answers = model.classify(samples)
    assert len(answers) == len(samples)
    for row, sample in enumerate(samples):
        grams = list_ngrams(model, sample)
        query = compute_query(model, grams)
        scores = [int(match_bits(query, vector).sum()) * bool(grams) for vector in model.classes]
        assert answers.scores[row].tolist() == scores
        assert answers.best[row] == scores.index(max(scores))
        flags = Flag(int(answers.flags[row]))
        assert (Flag.TOO_SHORT in flags, Flag.NO_MATCH in flags) == (not grams, not max(scores))
        assert (Flag.TOO_LONG in flags) == (len(sample) > model.config.effective_max_length)


@given(
    dim=st.integers(10, 140),
    ngram=st.integers(1, 6),
    item_density=st.sampled_from([0.1, 0.5]),
    max_length=st.integers(9, 40),
    samples=SAMPLES,
)
def test_dense_equals_its_definition(samples, **settings):
    check_answers(
        create_small_baseline("dense", **settings), samples, compute_dense_query, np.equal
    )


@given(
    segments=st.integers(1, 20),
    segment_bits=st.sampled_from([2, 3, 8, 10, 128]),
    ngram=st.integers(1, 6),
    max_length=st.integers(9, 40),
    samples=SAMPLES,
)
def test_segmented_equals_its_definition(samples, segments, **settings):
    model = create_small_baseline("segmented", dim=segments * settings["segment_bits"], **settings)
    check_answers(model, samples, compute_segmented_query, np.logical_and)


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 255, 256, 300])
def test_column_sums_add_every_row(rows):
    bits = np.random.default_rng(rows).random((rows, 2, 70)) < np.linspace(0, 1.01, 70)
    assert sum_columns(pack(bits), 70).tolist() == bits.sum(axis=0).tolist()


@pytest.mark.parametrize(
    ("engine", "compute_query"),
    [("dense", compute_dense_query), ("segmented", compute_segmented_query)],
)
def test_a_class_is_all_its_samples_as_one_text(engine, compute_query):
    model = train(generate_corpus(), preset(engine, dim=500))
    for label, vector in zip(model.labels, model.classes, strict=True):
        samples = [model.prepare(text) for name, text in generate_corpus() if name == label]
        grams = [gram for sample in samples for gram in list_ngrams(model, sample)]
        assert vector.tolist() == compute_query(model, grams).tolist()
    assert evaluate(model, generate_corpus(seed=1)).accuracy > 0.9


@pytest.mark.parametrize("engine", BASELINES)
def test_batching_changes_no_answer(engine, monkeypatch):
    model = create_small_baseline(engine, max_length=1000)
    samples = generate_random_samples(model, 40, 700)
    unbatched_answers = model.classify(samples)
    monkeypatch.setattr(encoder, "_MAX_TABLE_WORDS", 1500)
    monkeypatch.setattr(encoder, "_BLOCK_WORDS", 100)
    assert not len(unbatched_answers.find_differing_rows(model.classify(samples)))


@pytest.mark.parametrize("engine", BASELINES)
def test_training_raises_max_length_to_its_longest_sample(engine):
    examples = [*generate_corpus(), ("birds", "robin " * 1000)]
    model = train(examples, preset(engine, dim=500))
    assert (model.config.max_length, model.config.counter_bits) == (8191, 13)
    at_limit, over_limit = predict(model, ["robin " * 1365, "robin " * 1366])
    assert (at_limit.flags, over_limit.flags, over_limit.label) == (0, Flag.TOO_LONG, "birds")
    with pytest.raises(InputError, match="over max_length"):
        train(examples, preset(engine, dim=500, max_length=4000))


@pytest.mark.parametrize("engine", BASELINES)
def test_round_trip_keeps_everything(engine, tmp_path):
    model = create_small_baseline(engine, width=30)
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert (loaded.config, loaded.fingerprint) == (model.config, model.fingerprint)


def test_what_does_not_fit_whole_segments_is_refused():
    with pytest.raises(
        InputError, match=r"width must be a multiple of segment_bits \(10\), got 64"
    ):
        preset("segmented", width=64)
    model = create_small_baseline("segmented")
    with pytest.raises(InputError, match="below segment_bits"):
        dataclasses.replace(model, items=model.items + 1)


@pytest.mark.parametrize("engine", BASELINES)
def test_labels_with_the_same_texts_are_refused(engine):
    with pytest.raises(InputError, match="same vector"):
        train([("a", "the same"), ("b", "the same")], preset(engine, dim=100))


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "min_accuracy"), [("dense", 0.961), ("segmented", 0.915)])
def test_accuracy_on_langrec(engine, min_accuracy, data_set):
    model = train(data_set("langrec") / "train", preset(engine))
    assert evaluate(model, data_set("langrec") / "test").accuracy >= min_accuracy
