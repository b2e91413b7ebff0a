"""The indexed engine's specification, training and calibration."""

import dataclasses
import random
import string
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdcgen.golden import (
    Flag,
    InputError,
    evaluate,
    load_model,
    predict,
    preset,
    read_data,
    save_model,
    train,
)
from hdcgen.golden.indexed import retraining, signatures, training, training_data, weights
from hdcgen.golden.indexed.calibration import (
    calibrate_margin,
    compute_false_exit_margins,
    estimate_safe_margin,
)
from hdcgen.golden.indexed.interleaving import compute_exit_lead, compute_reached_margins
from support import create_small_indexed, generate_corpus


def get_position(group_index, pass_index):
    offset = int(f"{7 - pass_index:03b}"[::-1], 2)
    for bit, mask in enumerate([5, 6, 7, 4, 6, 2, 7] * 3):
        offset ^= mask * (group_index >> bit & 1)
    return 8 * group_index + offset


def classify_step_by_step(reference, sample):
    """Return the scores, flags, margin and symbol count by the manual's algorithm, in loops."""
    config, scores = reference.config, np.zeros(reference.weights.shape[2], int)
    flags, symbol_count = Flag.TOO_SHORT | Flag.TOO_LONG * (len(sample) > reference.max_length), 0
    sample = sample[: reference.max_length]
    flags |= Flag.UNKNOWN_SYMBOL * (max(sample, default=0) >= len(config.symbols))
    for pass_index in range(8):
        for group_index in range(len(sample) // 8 + 1):
            if (position := get_position(group_index, pass_index)) >= len(sample):
                continue
            symbol_count += 1
            ngram = sample[max(0, position + 1 - config.span) : position + 1][::-1]
            if len(ngram) < config.span or max(ngram) >= len(config.symbols):
                continue
            flags &= ~Flag.TOO_SHORT
            for block, n in enumerate(config.ngram):
                row = position % config.rows if config.positions else 0
                for age in range(n):
                    row ^= int(reference.signatures[block, age, ngram[age]])
                scores += reference.weights[block, row]
        exit_lead = reference.margin + 3 * reference.margin // 8 * (pass_index > 0)
        if len(sample) <= config.buffer_length and 0 < exit_lead <= np.diff(np.sort(scores))[-1]:
            break
    flags |= Flag.NO_MATCH * (not scores.any())
    return scores.tolist(), flags, np.diff(np.sort(scores))[-1], symbol_count


@given(
    samples=st.lists(st.lists(st.sampled_from([0, 1, 2, 3] * 6 + [4]), max_size=40), max_size=6),
    ngram=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    weight_bits=st.integers(1, 4),
    positions=st.booleans(),
    margin=st.integers(0, 6),
    max_length=st.integers(4, 50),
    buffer_length=st.sampled_from([16, 32, 1024]),
)
def test_golden_equals_the_algorithm_written_out(samples, **settings):
    reference = create_small_indexed(
        alphabet="ACGT", rows=16, classes=3, **settings
    ).create_reference_model()
    answers = reference.classify(list(map(bytes, samples)))
    actual = zip(answers.scores.tolist(), answers.flags, *answers.details.values(), strict=True)
    assert list(actual) == [classify_step_by_step(reference, sample) for sample in samples]
    assert answers.best.tolist() == [row.index(max(row)) for row in answers.scores.tolist()]


def test_answers_do_not_depend_on_the_batch():
    model = create_small_indexed(margin=20, max_length=100_000, buffer_length=1 << 14)
    samples = [b"\1\2\3" * 4_000, b"", *model.generate_random_samples(4000)]
    answers = model.classify(samples)
    for row in (0, 1, 2, 4001):
        assert (
            answers.scores[row].tolist()
            == classify_step_by_step(model.create_reference_model(), samples[row])[0]
        )


@pytest.mark.parametrize(
    "settings", [{}, {"epochs": 0}, {"weight_bits": 3, "ngram": "2"}, {"alphabet": "bytes"}]
)
def test_a_small_corpus_is_learnt_and_saved_whole(settings, tmp_path):
    model = train(generate_corpus(), preset("indexed", rows=256, **settings))
    assert evaluate(model, generate_corpus(seed=1)).accuracy == 1
    assert model.config.margin == 0  # 12 held-out samples are too few to calibrate an early exit
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.config == model.config and np.array_equal(loaded.weights, model.weights)


def generate_noisy_examples(count, seed, bias=0.08):
    """Return random letters with a small class `bias`, so that early leads are often wrong."""
    rng = random.Random(seed)
    weights = {label: [1 + 8 * bias * (k % 3 == label) for k in range(6)] for label in range(3)}
    return [
        (f"c{label}", "".join(rng.choices("abcdef", weights[label], k=500)))
        for label in weights
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [60, 1000])
def test_the_calibrated_exit_keeps_within_its_tolerance_on_new_data(count):
    model = train(
        generate_noisy_examples(count, 0),
        preset("indexed", ngram=1, rows=64, tolerance=0.01, epochs=2),
    )
    early, whole, low_margin = (
        evaluate(model.with_hardware(margin=margin), generate_noisy_examples(1000, 1))
        for margin in (model.config.margin, 0, 2)
    )
    assert whole.accuracy - early.accuracy <= 0.02 < whole.accuracy - low_margin.accuracy
    assert early.symbols_per_sample < 0.7 * whole.symbols_per_sample


def test_margin_grows_as_the_tolerance_or_the_evidence_shrinks():
    false_exit_margins = np.random.default_rng(0).geometric(0.4, 10_000) - 1
    assert (false_exit_margins >= estimate_safe_margin(false_exit_margins, 0.01)).mean() <= 0.01
    assert (false_exit_margins >= estimate_safe_margin(false_exit_margins, 0.01) - 1).mean() > 0.01
    assert (
        estimate_safe_margin(false_exit_margins[:50], 0.001)
        >= estimate_safe_margin(false_exit_margins, 0.001) - 2
        > estimate_safe_margin(false_exit_margins, 0.1)
    )
    assert (
        estimate_safe_margin(false_exit_margins[:20], 0.1)
        == estimate_safe_margin(false_exit_margins, 0)
        == 0
    )


def create_counting_model(**settings):
    """Class 0 scores the number of a's, and class 1 the number of b's."""
    model = create_small_indexed(alphabet="abc", ngram=1, rows=4, classes=2, **settings)
    weights = np.uint8([[[1, 0], [0, 1], [0, 0], [0, 0]]])
    return dataclasses.replace(
        model, signatures=np.uint16([[[0, 1, 2]]]), weights=weights
    ).create_reference_model()


def test_a_sample_that_ends_wrong_does_not_raise_the_margin():
    misleading = bytearray(24)
    for group_index in range(3):
        misleading[get_position(group_index, 0)] = 1
    samples = [bytes(misleading), b"\1\1\1\1\0", b"", b"\0\0\1"]
    assert compute_false_exit_margins(
        create_counting_model(), samples, np.zeros(4, int)
    ).tolist() == [3, 0, 0, 0]


@pytest.mark.parametrize("pass_index", [0, 1])
def test_the_reached_margin_is_the_highest_that_exits(pass_index):
    for lead, margin in enumerate(compute_reached_margins(np.arange(99), pass_index).tolist()):
        assert (
            compute_exit_lead(margin, pass_index)
            <= lead
            < compute_exit_lead(margin + 1, pass_index)
        )


@pytest.mark.parametrize("length", [150, 1024, 1025, 150_000])
@pytest.mark.parametrize("start", [0, 0.3, 0.6])
def test_a_misleading_part_does_not_decide_at_any_position(length, start):
    sample = np.zeros(length, np.uint8)
    sample[int(start * length) :][: int(0.4 * length)] = 1
    answers = create_counting_model(margin=3, max_length=150_000).classify([sample.tobytes()])
    assert answers.best[0] == 0
    assert (answers.details["symbols"][0] == length) == (length > 1024)


def test_periodic_text_does_not_mislead_the_exit():
    reference, is_wrong = create_counting_model(margin=5, max_length=400), {}
    for period in range(3, 33):
        phases = np.arange(period)[:, None]
        samples = ((np.arange(400) + phases) % period < period // 3).astype(np.uint8)
        answers = reference.classify(list(map(bytes, samples)))
        assert answers.details["symbols"].max() < 400
        is_wrong[period] = answers.best != 0
    # With a constant offset, a quarter of the phases of these periods would be wrong.
    assert not is_wrong[4].any() and not is_wrong[8].any()
    assert np.concatenate(list(is_wrong.values())).mean() < 0.01


def test_flags_describe_the_whole_sample_despite_an_exit():
    reference = create_counting_model(margin=2, max_length=200)
    answers = reference.classify([bytes(199) + b"\xff", bytes(201), bytes(200)])
    assert answers.flags.tolist() == [Flag.UNKNOWN_SYMBOL, Flag.TOO_LONG, 0]
    assert answers.details["symbols"].tolist() == [25, 25, 25]


def test_a_rare_class_does_not_change_the_margin():
    reference, rng = (
        create_small_indexed(classes=3).create_reference_model(),
        np.random.default_rng(0),
    )
    samples = list(map(bytes, rng.integers(27, size=(300, 80), dtype=np.uint8)))
    targets = dataclasses.replace(reference, margin=0).classify(samples).best
    is_kept = (targets < 2) | (np.cumsum(targets == 2) == 1)
    without, with_rare = (
        calibrate_margin(reference, [samples[k] for k in np.flatnonzero(mask)], targets[mask], 0.01)
        for mask in (targets < 2, is_kept)
    )
    assert with_rare == without > 0


AFFIXES = [
    "Thank you for your message: ",
    "http://blog.example.org/posts/index.html?source=newsletter ",
    '<table border="0"><span class="heading">',
    "2021-06-30 WARNING [scheduler] worker thread: ",
    "e" * 24,
]


@pytest.mark.parametrize("name", ["langid-indexed", "langid-tiny"])
@pytest.mark.parametrize("sentence_count", [1, 4, 10])
def test_an_affix_costs_under_one_point_more_with_the_exit(name, sentence_count, data_set):
    model = load_model(name)
    examples = list(read_data(data_set("langrec") / "test", model.config))
    starts = range(0, len(examples), 10 * sentence_count)
    targets = np.array([model.labels.index(examples[k][0]) for k in starts])
    texts = [" ".join(text for _, text in examples[k : k + sentence_count]) for k in starts]
    base_samples = list(map(model.prepare, texts))
    for affix in (model.prepare(f"a {affix} a")[1:-1] for affix in AFFIXES):
        for samples in (
            [affix + base for base in base_samples],
            [base + affix for base in base_samples],
        ):
            early, whole = (
                np.mean(variant.classify(samples).best == targets)
                for variant in (model, model.with_hardware(margin=0))
            )
            assert whole - early < 0.01


def test_retraining_and_tuned_signatures_each_help(monkeypatch):
    rng = random.Random(0)
    words = [["".join(rng.choices("abcdefghij", k=4)) for _ in range(40)] for _ in range(6)]
    data = [(f"c{k}", " ".join(rng.choices(words[k], k=5))) for k in range(6) for _ in range(400)]

    def measure_error_rate(**settings):
        model = train(data[::2], preset("tiny", rows=64, margin=0, **settings))
        return 1 - evaluate(model, data[1::2]).accuracy

    tuned_error, one_pass_error = measure_error_rate(), measure_error_rate(epochs=0)
    monkeypatch.setattr(signatures, "_ITERATION_COUNT", 0)
    assert tuned_error < 0.8 * min(one_pass_error, measure_error_rate())


def generate_dialect_examples(counts, seed):
    """Return `counts[label]` samples from each of two overlapping vocabularies."""
    words = ["".join(random.Random(k).choices(string.ascii_lowercase, k=5)) for k in range(900)]
    rng, vocabularies = random.Random(seed), {"a": words[:600], "b": words[300:]}
    return [
        (k, " ".join(rng.choices(vocabularies[k], k=16)))
        for k, n in counts.items()
        for _ in range(n)
    ]


@pytest.mark.parametrize("small_count", [8, 25])
def test_a_small_class_is_learnt_beside_a_large_one(small_count):
    model = train(generate_dialect_examples({"a": 500, "b": small_count}, 0))
    assert evaluate(model, generate_dialect_examples({"a": 200, "b": 200}, 1)).accuracy > 0.85


def test_duplicated_samples_do_not_make_the_exit_premature():
    model, test = (
        train(generate_dialect_examples({"a": 100, "b": 100}, 0) * 8),
        generate_dialect_examples({"a": 500, "b": 500}, 1),
    )
    early, whole = (evaluate(variant, test) for variant in (model, model.with_hardware(margin=0)))
    assert whole.accuracy - early.accuracy < 0.005
    assert early.symbols_per_sample < whole.symbols_per_sample


def test_a_keyword_among_filler_is_not_trained_away():
    def generate_examples(seed):
        filler_texts = (text for _, text in generate_dialect_examples({"a": 600}, seed))
        return [(word, f"{next(filler_texts)} {word}") for word in ("yes sir", "not now") * 300]

    assert evaluate(train(generate_examples(0)), generate_examples(1)).accuracy > 0.9


def test_retrained_weights_suit_the_same_core():
    model, swapped = (
        train(generate_corpus()),
        {"birds": "tools", "tools": "birds", "metals": "metals"},
    )
    data = [(swapped[label], text) for label, text in generate_corpus(seed=1)]
    retrained_model = model.retrained(data)
    assert np.array_equal(retrained_model.signatures, model.signatures)
    assert evaluate(retrained_model, data).accuracy > 0.9 > evaluate(model, data).accuracy
    with pytest.raises(InputError, match="3 classes, not 2"):
        model.retrained(data[:40])


def test_positions_tell_apart_samples_that_have_the_same_ngrams(monkeypatch):
    rng = random.Random(0)
    data = [
        (
            str(marker_position),
            "".join("T" if k == marker_position else rng.choice("ACG") for k in range(12)),
        )
        for marker_position in (3, 8)
        for _ in range(200)
    ]
    config = preset("indexed", alphabet="ACGT", ngram=1, rows=256, margin=0, positions=False)
    assert evaluate(train(data[::2], config), data[1::2]).accuracy < 0.7
    monkeypatch.setattr(training, "fit_weights", fit := mock.Mock(wraps=weights.fit_weights))
    positional_model = train(data[::2], dataclasses.replace(config, positions=None))
    assert evaluate(positional_model, data[1::2]).accuracy > 0.95
    # Only the selected value of `positions` is fitted to all the samples.
    assert [len(call.args[0].targets) for call in fit.call_args_list].count(len(data[::2])) == 1


def test_windows_are_drawn_evenly_and_stay_inside_their_samples():
    ngram_counts, starts = np.array([3, 30, 10, 50]), np.array([0, 3, 33, 43])
    rows = np.tile(np.arange(93 + training_data.MAX_WINDOW_LENGTH, dtype=np.uint16), (2, 1))
    samples = training_data.HashedSamples(rows, starts, ngram_counts, np.arange(4))
    config, rng = preset("indexed", ngram="2,3", rows=128), np.random.default_rng(0)
    windows, lengths, targets = retraining._WindowSampler(samples, config, 10, rng).draw_batch()
    assert np.bincount(targets) / len(targets) == pytest.approx([0.1, 0.3, 0.1, 0.5], abs=0.03)
    for window, length, target in zip(windows.T.tolist(), lengths, targets, strict=True):
        assert length == min(10, ngram_counts[target])
        assert starts[target] <= window[0] <= starts[target] + ngram_counts[target] - length
        first_block, padding = range(window[0], window[0] + length), [256] * (10 - length)
        assert window == [*first_block, *padding, *(128 + row for row in first_block), *padding]


@pytest.mark.parametrize("max_weight", [1, 3, 15])
def test_scores_of_long_windows_do_not_overflow(max_weight):
    scores = retraining._score_windows(
        np.full((2, 3), max_weight, np.uint8), max_weight, np.tile([0, 1, 2], (600, 1))
    )
    assert scores.tolist() == [[600 * max_weight] * 3, [600 * max_weight] * 3, [0] * 3]


def test_many_classes_and_one_long_sample_each_train():
    rng = random.Random(0)
    data = [(f"c{k}", "".join(rng.choices("abcdefghijkl", k=200))) for k in range(256)]
    model = train([("c0", "ab" * 5000), *data[1:]], preset("tiny", epochs=1))
    assert model.config.max_length == 16_383
    assert [p.label for p in predict(model, [data[255][1], "ababab" * 9])] == ["c255", "c0"]


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ([("a", "hello")], {}, "2 to 256 classes, got 1.*--preset sparse"),
        ([(f"c{k}", "hello") for k in range(300)], {}, "2 to 256 classes"),
        ([("a", "hello"), ("b", "hi")], {}, "no sample of 'b' has 3 symbols"),
        ([("a", "12"), ("b", "3")], {}, "no sample of 'a'"),
        (generate_corpus(), {"max_length": 9}, "over max_length"),
        (generate_corpus(), {"rows": 1000}, "power of two"),
        (generate_corpus(), {"buffer_length": 100}, "buffer_length must be a power of two"),
        (generate_corpus(), {"ngram": "3,0"}, "ngram must be between 1 and 32, got 0"),
        (generate_corpus(), {"ngram": "3;4"}, "whole number"),
        (generate_corpus(), {"ngram": ""}, "whole number"),
        (generate_corpus(), {"ngram": [2] * 17}, "at most 16 blocks"),
        (generate_corpus(), {"margin": 1 << 20}, "no score reaches"),
    ],
)
def test_invalid_data_or_settings_raise_a_specific_error(data, settings, message):
    with pytest.raises(InputError, match=message):
        train(data, preset("indexed", **settings))


def test_too_much_data_is_refused(monkeypatch):
    monkeypatch.setattr(training_data, "MAX_SYMBOLS", 100)
    with pytest.raises(InputError, match="train on a part"):
        train(generate_corpus())


@pytest.mark.parametrize(
    ("name", "data", "min_accuracy", "max_bits"),
    [
        ("langid-indexed", "langrec/test", 0.995, 176_000),
        ("langid-indexed", "web-sentences", 0.975, 176_000),
        ("langid-tiny", "langrec/test", 0.98, 44_000),
    ],
)
def test_bundled_models_reach_their_accuracy_with_the_early_exit(
    name, data, min_accuracy, max_bits, data_set
):
    result = evaluate(load_model(name), data_set(data))
    assert (
        result.accuracy >= min_accuracy
        and result.memory_bits <= max_bits
        and result.symbols_per_sample < 50
    )


@pytest.mark.slow
def test_training_on_langrec_reaches_the_bundled_accuracy(data_set):
    model = train(data_set("langrec") / "train", preset("tiny"))
    assert evaluate(model, data_set("langrec") / "test").accuracy >= 0.98
