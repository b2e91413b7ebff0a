"""The validation split, the report of `train`, and the refusal of a regression target."""

import json
import random
from unittest import mock

import numpy as np
import pytest

from hdcgen.cli.main import run
from hdcgen.datasets import split
from hdcgen.datasets.examples import Dataset
from hdcgen.datasets.split import SampleIndex
from hdcgen.golden import InputError, preset, train, train_and_validate
from hdcgen.golden.indexed.model import IndexedModel
from hdcgen.golden.training import validation
from support import generate_corpus, write_corpus

FEATURES = preset("dense-features", dim=256, epochs=0)


def generate_noise(row_count):
    """Return examples whose labels can only be memorised. A quarter have the label b."""
    rng = random.Random(0)
    return [
        ("aaab"[k % 4], "".join(rng.choices("abcdefghijklmnop", k=40))) for k in range(row_count)
    ]


@pytest.mark.parametrize("config", [preset("indexed"), preset("dense", dim=1024)])
def test_validation_does_not_count_memorised_samples_or_their_copies(config):
    report = train_and_validate(generate_noise(200) * 3, config)
    assert (report.validation.samples, report.trial_samples) == (120, 480)
    assert report.validation.majority_accuracy == 0.75
    assert report.validation.balanced_accuracy < 0.7


@pytest.mark.parametrize(
    "config", [preset("tiny"), preset("sparse", dim=2000), preset("ghrr-text", dim=64)]
)
def test_report_has_the_model_that_train_gives(config):
    report = train_and_validate(generate_corpus(), config)
    assert report.model.fingerprint == train(generate_corpus(), config).fingerprint
    assert report.validation.accuracy > 0.9 and not report.small_classes


def test_indexed_reuses_the_trial_model_of_its_training():
    with mock.patch.object(IndexedModel, "train", wraps=IndexedModel.train) as train_engine:
        assert train_and_validate(generate_corpus()).validation.samples == 12
    assert train_engine.call_count == 1


def test_trial_on_large_data_is_bounded_and_the_note_reports_it(monkeypatch):
    monkeypatch.setattr(validation, "_MAX_TRIAL_ROWS", 120)
    report = train_and_validate(generate_noise(500), preset("dense", dim=256))
    assert report.trial_samples == 120
    assert "a separate model trained on only 120 of the other 400" in report.validation_note


def test_too_little_data_is_reported_and_still_trains():
    report = train_and_validate(generate_corpus(3))
    assert report.validation is None and report.as_json()["validation_accuracy"] is None
    assert report.validation_note.startswith("Too little data to validate: 3 different samples")
    assert report.small_classes == dict.fromkeys(report.model.labels, 3)


def test_split_keeps_groups_whole_and_drops_copies_that_cross():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 40
    examples = [(str(k % 2), [k % 40 and rng.random()]) for k in range(400)]
    index = SampleIndex.build(examples, FEATURES, groups.tolist())
    training, held_out = index.masks
    assert len(set(groups[held_out])) == 2 and not set(groups[held_out]) & set(groups[training])
    assert not set(index.hashes[held_out]) & set(index.hashes[training])
    assert (training.sum(), held_out.sum()) == (320, 78)


def test_validation_by_group_does_not_reward_recognising_the_subject():
    rng = np.random.default_rng(0)
    groups = np.arange(800) // 10
    rows = rng.normal(size=(80, 40))[groups] + rng.normal(0, 0.05, (800, 40))
    examples = list(zip(map(str, groups % 2), rows, strict=True))
    config = FEATURES.apply_changes({"epochs": 5})
    by_row, by_group = (
        train_and_validate(
            Dataset(examples.__iter__, groups=row_groups), config
        ).validation.accuracy
        for row_groups in (None, groups.tolist())
    )
    assert by_row > 0.95 and by_group < 0.8


def test_very_large_data_holds_out_evenly_spaced_samples(monkeypatch):
    monkeypatch.setattr(split, "_STRIDED_VALIDATION_COUNT", 100)
    monkeypatch.setattr(split, "_MIN_STRIDED_CLASS_COUNT", 10)
    examples = [("large" if k < 1000 else "small", [k]) for k in range(1020)] + [("large", [9])]
    held_out = [row[0] for _, row in split.split_examples(examples, FEATURES).validation]
    assert held_out == [*range(9, 1000, 10), *range(1004, 1020, 5), 9]


@pytest.mark.parametrize(
    "labels",
    [
        [f"{100 + k % 150 * 2.5}" for k in range(200)],
        [f"${k}.99" for k in range(30)],
        np.random.default_rng(0).lognormal(5, 0.5, 1500).astype(int) * 100,
    ],
)
@pytest.mark.parametrize("config", [FEATURES, preset()])
def test_regression_target_is_refused(labels, config):
    rows = [[k, k % 7] if config is FEATURES else f"row {k}" for k in range(len(labels))]
    with pytest.raises(InputError, match=r"different numbers in \d+ rows.* looks like regression"):
        train(zip(labels, rows, strict=True), config)


@pytest.mark.parametrize("config", [FEATURES, preset()])
def test_regression_target_past_the_class_limit_is_named_as_such(config):
    rows = [[k] if config is FEATURES else "text" for k in range(5000)]
    with pytest.raises(InputError, match=r"4097 different numbers.* looks like regression"):
        train(enumerate(rows), config)


@pytest.mark.parametrize(
    "labels", [[1.5, 2.5, 4], [*range(100)] * 2 + [0], [*range(5, 600, 7)] * 3]
)
def test_numbered_classes_are_not_taken_for_regression(labels):
    rows = [np.random.default_rng(int(label)).normal(size=20) for label in labels]
    assert len(train(zip(labels, rows, strict=True), FEATURES).labels) == len(set(labels))


def test_command_prints_validation_baseline_and_small_classes(tmp_path, capsys):
    data = write_corpus(tmp_path / "data", [*generate_corpus(), ("brids", "a mistyped label")])
    command = ["train", str(data), "-o", str(tmp_path / "model")]
    assert run(command) == 0
    output = capsys.readouterr().out
    assert "Validation accuracy: 100.0% (balanced 100.0%); majority baseline: 33.3%" in output
    assert "Classes with very few rows: brids (1)" in output
    assert run([*command, "--json"]) == 0
    keys = json.loads(capsys.readouterr().out)
    assert (keys["validation_accuracy"], keys["validation_balanced_accuracy"]) == (1, 1)
    assert (keys["majority_accuracy"], keys["small_classes"]) == (1 / 3, {"brids": 1})
    assert keys["storage_bits"] > keys["memory_bits"]
