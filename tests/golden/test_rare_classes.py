"""Accuracy of every engine with rare classes, duplicated rows, imbalance and skewed features."""

import dataclasses
import functools
import random
import string

import numpy as np
import pytest

from hdcgen.datasets.split import SampleIndex
from hdcgen.golden import InputError, evaluate, load_model, predict, preset, save_model, train
from hdcgen.golden.training.training_set import TrainingSet, find_rare_classes

TEXT_CONFIGS = {
    "indexed": preset("indexed", rows=1024, epochs=1),
    "tiny": preset("tiny", rows=1024, epochs=1),
    "sparse": preset("sparse", dim=4000, ngram=3),
    "dense": preset("dense", dim=1024),
    "segmented": preset("segmented", dim=2000),
    "ghrr-text": preset("ghrr-text", dim=64),
}
FEATURE_CONFIGS = {
    "dense-features": preset("dense-features", epochs=5),
    "one-pass": preset("dense-features", epochs=0),
    "ghrr-features": preset("ghrr-features", dim=48, epochs=5),
}
CONFIGS = TEXT_CONFIGS | FEATURE_CONFIGS | {"ghrr": preset("ghrr", dim=256)}
WORDS = ["".join(random.Random(k).choices(string.ascii_lowercase, k=4)) for k in range(200)]


def generate_samples(name, class_index, count, seed):
    """Return samples of the kind that the engine reads. Adjacent classes overlap."""
    rng = random.Random(f"{class_index} {seed}")
    if name in TEXT_CONFIGS:
        words = WORDS[30 * class_index :][:50]
        return [" ".join(rng.choices(words, k=12)) for _ in range(count)]
    if name in FEATURE_CONFIGS:
        centre = np.random.default_rng(class_index).normal(size=12)
        return [[rng.gauss(value, 0.8) for value in centre] for _ in range(count)]
    patterns = [list(WORDS[2 * class_index] + WORDS[2 * class_index + 1]) for _ in range(count)]
    for pattern in patterns:
        pattern[rng.randrange(8)] = rng.choice(string.ascii_lowercase)
    return list(map("".join, patterns))


def generate_examples(name, count, seed):
    return [(f"c{k}", s) for k in range(3) for s in generate_samples(name, k, count, seed)]


@functools.cache
def train_baseline(name):
    """Return the training and test examples, and the model and accuracy with no row added."""
    training, test = generate_examples(name, 70, 0), generate_examples(name, 150, 1)
    model = train(training, CONFIGS[name])
    accuracy = evaluate(model, test).accuracy
    assert accuracy > 0.85
    return training, test, model, accuracy


def generate_rare_samples(name, kind, count):
    if kind == "copied":
        return generate_samples(name, 0, count, 0)
    return generate_samples(name, 1 if kind == "mislabelled" else 4, count, 2)


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize(
    ("kind", "count"), [("new", 1), ("copied", 2), ("mislabelled", 3), ("mislabelled", 8)]
)
def test_rare_class_costs_the_others_under_one_point(name, kind, count):
    training, test, _, expected = train_baseline(name)
    rare = [("a", sample) for sample in generate_rare_samples(name, kind, count)]
    model = train(rare + training, CONFIGS[name])
    assert model.labels[0] == "a"
    assert evaluate(model, test).accuracy > expected - 0.01


def test_rare_class_does_not_take_the_ngrams_that_small_classes_have_not_shown():
    def generate_data(class_index, count, seed):
        rng = random.Random(seed)
        weights = [1 + 3 * (k % 3 == class_index) for k in range(26)]
        letters = string.ascii_lowercase
        return ["".join(rng.choices(letters, weights, k=300)) for _ in range(count)]

    training = [(f"c{k}", text) for k in range(3) for text in generate_data(k, 20, k)]
    test = [(f"c{k}", text) for k in range(3) for text in generate_data(k, 200, 5 + k)]
    rare = [("a", text) for text in generate_data(0, 8, 9)]
    expected = evaluate(train(training), test).accuracy
    assert evaluate(train(training + rare), test).accuracy > expected - 0.01 > 0.9


@pytest.mark.parametrize("name", TEXT_CONFIGS)
def test_long_short_and_empty_rare_rows_cost_under_one_point(name):
    training, test, _, expected = train_baseline(name)
    long_text = " ".join(generate_samples(name, 0, 50, 2))
    rare = [("a long", long_text), ("a short", WORDS[0]), ("a letter", "x")]
    assert evaluate(train(training + rare, CONFIGS[name]), test).accuracy > expected - 0.01


@pytest.mark.parametrize("name", CONFIGS)
def test_distinct_rare_class_is_learnt(name):
    training, test, _, expected = train_baseline(name)
    rare = [("z", sample) for sample in generate_rare_samples(name, "new", 8)]
    model = train(training + rare, CONFIGS[name])
    assert evaluate(model, test).accuracy > expected - 0.01
    assert evaluate(model, [("z", s) for s in generate_samples(name, 4, 100, 3)]).accuracy > 0.6


@pytest.mark.parametrize("name", ["dense-features", "ghrr-features"])
def test_rare_class_leaves_the_retrained_vectors_unchanged(name):
    training, _, baseline, _ = train_baseline(name)
    model = train([*training, ("z", generate_samples(name, 0, 1, 2)[0])], CONFIGS[name])
    assert np.array_equal(model.classes[:3], baseline.classes)


def test_rare_class_keeps_indexed_retraining_and_the_early_exit():
    rng = random.Random(0)
    words = [["".join(rng.choices("abcdefghij", k=4)) for _ in range(40)] for _ in range(6)]
    examples = [
        (f"c{k}", " ".join(rng.choices(words[k], k=5))) for k in range(6) for _ in range(200)
    ]
    config = preset("tiny", rows=64, epochs=4, positions=False)
    baseline, model = train(examples, config), train([*examples, ("z", "stray row")], config)
    assert not np.array_equal(
        baseline.weights, train(examples, config.apply_changes({"epochs": 0})).weights
    )
    assert np.array_equal(model.weights[..., :6], baseline.weights)
    assert model.config.margin == baseline.config.margin > 0


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("label", ["c0", "c1"])
def test_duplicated_row_costs_under_one_point(name, label):
    training, test, _, expected = train_baseline(name)
    copies = [(label, generate_samples(name, 0, 1, 2)[0])]
    once = evaluate(train(training + copies * 2, CONFIGS[name]), test).accuracy
    accuracy = evaluate(train(training + copies * 500, CONFIGS[name]), test).accuracy
    assert accuracy > min(once, expected) - 0.01


@pytest.mark.parametrize("name", ["indexed", "dense", "dense-features", "ghrr-features"])
def test_frequent_class_of_one_repeated_sample_is_recognised(name):
    training, test, _, expected = train_baseline(name)
    idle = [("idle", "heartbeat received" if name in TEXT_CONFIGS else [0.0] * 12)] * 70
    model = train(training + idle, CONFIGS[name])
    assert evaluate(model, idle).accuracy == 1
    assert evaluate(model, test).accuracy > expected - 0.05


@pytest.mark.parametrize("name", ["dense-features", "ghrr-features"])
def test_feature_that_varies_only_in_a_rare_class_is_used(name):
    training = [(label, [*row, 0.0]) for label, row in generate_examples(name, 70, 0)]
    faults = [("fault", [*row, 1.0]) for row in generate_samples(name, 0, 6, 2)]
    model = train(training + faults, CONFIGS[name])
    (row,) = generate_samples(name, 0, 1, 3)
    normal, fault = model.classify([model.prepare([*row, flag]) for flag in (0.0, 1.0)]).scores
    assert fault[-1] - fault[0] > normal[-1] - normal[0]


def test_copy_limit_keeps_the_frequencies_of_a_table_of_categories():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(2000, 3))
    examples = list(zip(map(str, rows[:, 0] ^ (rng.random(2000) < 0.1)), rows, strict=True))
    data = TrainingSet.build(examples, preset("dense-features"))
    assert len(list(data)) == 2000 and not find_rare_classes(data.index).any()


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([100, 100, 19], [2]),
        ([100, 20], []),
        ([50, 50, 1, 2, 3], [2, 3, 4]),
        ([10, 10, 8], []),
        ([2, 2, 1], []),
        ([60, 60, 22, 12, 10, 8, 6, 4, 2], [8]),
        ([60, 60, 8, 8, 3, 3, 2, 1], [2, 3, 4, 5, 6, 7]),
        ([100, *[10] * 9, 1], [10]),
    ],
)
def test_rare_classes_are_small_beside_the_typical_class(sizes, expected):
    examples = [(f"c{k:02}", [k, row]) for k, size in enumerate(sizes) for row in range(size)]
    index = SampleIndex.build(examples, preset("dense-features"))
    assert np.flatnonzero(find_rare_classes(index)).tolist() == expected


def generate_faults(normal_count, fault_count, *, shift, seed):
    rows = np.random.default_rng(seed).normal(size=(normal_count + fault_count, 6))
    rows[normal_count:, :2] += shift
    return list(zip(["normal"] * normal_count + ["fault"] * fault_count, rows, strict=True))


@pytest.mark.parametrize("config", [preset("dense-features"), preset("ghrr-features", dim=128)])
def test_few_faults_among_normal_rows_are_detected(config):
    model = train(generate_faults(1000, 6, shift=3.2, seed=0), config)
    result = evaluate(model, generate_faults(1000, 200, shift=3.2, seed=1))
    assert result.balanced_accuracy > 0.9 and result.confusion[1, 0] < 10


@pytest.mark.parametrize("config", [preset("dense-features"), preset("ghrr-features", dim=64)])
def test_retraining_keeps_the_balanced_accuracy_of_one_pass(config):
    training, test = (generate_faults(700, n, shift=1.3, seed=n) for n in (50, 700))
    one_pass, retrained = (
        evaluate(train(training, variant), test).balanced_accuracy
        for variant in (config.apply_changes({"epochs": 0}), config)
    )
    assert retrained > max(0.7, one_pass - 0.02)


@pytest.mark.parametrize("config", [preset("dense-features"), preset("ghrr-features", dim=128)])
def test_threshold_in_a_skewed_feature_beats_the_majority_among_rare_indicators(config):
    def generate_data(seed):
        rng = np.random.default_rng(seed)
        hormone = np.exp(1.5 * rng.normal(size=800))
        rows = np.c_[hormone, rng.normal(size=(800, 4)), rng.random((800, 20)) < 0.02]
        return list(zip(hormone > 8, rows, strict=True))

    result = evaluate(train(generate_data(0), config), generate_data(1))
    assert result.accuracy > 0.97 and result.balanced_accuracy > 0.95 > result.majority_accuracy


def generate_skewed_examples(seed):
    """The class is a band of a feature that spans eight decades."""
    rng = np.random.default_rng(seed)
    exponents = rng.uniform(-4, 4, 400)
    rows = np.c_[10**exponents, rng.normal(size=400)]
    return list(zip(np.abs(exponents + 1) < 1.5, rows, strict=True))


def test_ghrr_resolves_a_skewed_feature_and_stores_its_knots(tmp_path):
    model = train(generate_skewed_examples(0), preset("ghrr-features", dim=64))
    assert [bool(knots) for knots in model.fitted_parameters["knots"]] == [True, False]
    assert evaluate(model, generate_skewed_examples(1)).accuracy > 0.93
    save_model(model, tmp_path / "model")
    rows = [[0, 0], [0.1, 1], [1e99, 0], [-1e99, 0]]
    assert list(predict(load_model(tmp_path / "model"), rows)) == list(predict(model, rows))


@pytest.mark.parametrize("knots", [[[1.0, 2.0]], [[1.0], []], [[2.0, 1.0], []], [[0, "x"], []]])
def test_ghrr_refuses_invalid_knots(knots):
    model = train(generate_skewed_examples(0), preset("ghrr-features", dim=8, epochs=0))
    with pytest.raises(InputError, match="knots do not fit"):
        dataclasses.replace(model, fitted_parameters=model.fitted_parameters | {"knots": knots})


def test_ghrr_tolerates_many_nearly_constant_features():
    def generate_data(seed):
        rng, labels = np.random.default_rng(seed), np.arange(300) % 5
        signal = np.random.default_rng(9).normal(size=(5, 10))[labels]
        spikes = 255 * (rng.random((300, 500)) < 0.004)
        return list(zip(labels, np.c_[signal + rng.normal(0, 0.5, (300, 10)), spikes], strict=True))

    model = train(generate_data(0), preset("ghrr-features", dim=128, epochs=5))
    assert evaluate(model, generate_data(1)).accuracy > 0.9


def score_textbook_encoder(training, test, *, dim, level_count=16):
    """Return the accuracy of random ID vectors, even levels and majority classes."""
    rng = np.random.default_rng(0)
    (labels, rows), (test_labels, test_rows) = training, test
    ids = rng.choice([-1, 1], (rows.shape[1], dim)).astype(np.float32)
    levels = np.where(np.linspace(0, 0.5, level_count)[:, None] > rng.random(dim), -1, 1)

    def encode(values):
        scaled = (values - rows.min(axis=0)) / np.ptp(rows, axis=0)
        codes = np.clip(np.rint(scaled * (level_count - 1)), 0, level_count - 1)
        return np.sign(sum((codes == k).astype(np.float32) @ ids * v for k, v in enumerate(levels)))

    queries = encode(rows)
    classes = np.sign([queries[labels == k].sum(axis=0) for k in range(labels.max() + 1)])
    return np.mean((encode(test_rows) @ classes.T).argmax(axis=1) == test_labels)


def test_one_pass_matches_the_textbook_encoder_on_a_wide_correlated_table():
    def generate_data(seed):
        """Most features repeat one contrast of the classes, and a few tell the pairs apart."""
        rng, labels = np.random.default_rng(seed), np.arange(600) % 6
        activity = 3 * (labels // 3) + rng.normal(0, 0.6, 600)
        details = np.random.default_rng(9).normal(size=(6, 60))[labels]
        rows = np.c_[np.tile(activity[:, None], 240), details]
        return labels, rows + rng.normal(size=rows.shape)

    training, test = generate_data(0), generate_data(1)
    model = train(zip(*training, strict=True), preset("dense-features", epochs=0))
    expected = score_textbook_encoder(training, test, dim=model.config.dim)
    assert evaluate(model, zip(*test, strict=True)).accuracy > expected - 0.01 > 0.6
