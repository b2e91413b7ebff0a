import json
import random

import numpy as np
import pytest
import safetensors.numpy

from hdcgen.core import files
from hdcgen.core.settings import VerbatimText
from hdcgen.golden import InputError, load_model, modelfile, predict, save_model
from support import ROOT, create_small_sparse_model, read_directory_tree

FIXTURES = ROOT / "tests" / "fixtures"


def test_round_trip_keeps_everything_and_is_deterministic(tmp_path):
    model = create_small_sparse_model(dim=203, width=16, alphabet="αβγ", signature_bits=12)
    save_model(model, tmp_path / "a")
    loaded = load_model(tmp_path / "a")
    save_model(loaded, tmp_path / "b")
    assert (loaded.config, loaded.labels) == (model.config, model.labels)
    for table in ("items", "signatures", "classes"):
        assert np.array_equal(getattr(loaded, table), getattr(model, table))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def rank_in_order(model, text):
    """The ranking under format 1's early exit: that of the shortest prefix with enough lead."""
    whole, codes = model.with_hardware(margin=0), model.prepare(text)
    answers = whole.classify([codes[:length] for length in range(len(codes) + 1)])
    is_decided = answers.details["margin"] >= model.config.margin
    scores = answers.scores[is_decided.argmax() if is_decided.any() else -1].tolist()
    return sorted(map(list, zip(model.labels, scores, strict=True)), key=lambda pair: -pair[1])


@pytest.mark.parametrize("record", sorted(FIXTURES.glob("format*.json")), ids=lambda p: p.stem)
def test_files_of_every_released_format_open_whole(record):
    """A fixture never changes: it stands for the files that users have."""
    expected = json.loads(record.read_text())
    model = load_model(record.with_suffix(".safetensors"))
    assert json.loads(json.dumps(model.config.as_dict())).items() >= expected["settings"].items()
    assert model.fingerprint == expected["fingerprint"]
    predictions = predict(model, expected["samples"], top=len(model.labels))
    rankings = [list(map(list, p.ranking)) for p in predictions]
    if record.stem == "format1-indexed":  # its scores were recorded with an exit that read in order
        assert [ranking[0][0] for ranking in rankings] == [r[0][0] for r in expected["rankings"]]
        rankings = [rank_in_order(model, text) for text in expected["samples"]]
    assert rankings == expected["rankings"]


def test_an_alphabet_of_the_letters_of_auto_opens_and_saves(tmp_path):
    save_model(create_small_sparse_model(alphabet=VerbatimText("auto")), tmp_path / "a")
    save_model(load_model(tmp_path / "a", width=50), tmp_path / "b")
    assert load_model(tmp_path / "b").prepare("out") == bytes([3, 1, 2])


def test_current_format_has_a_fixture():
    assert list(FIXTURES.glob(f"format{modelfile.FORMAT_VERSION}-*.json"))


def test_newer_format_says_to_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT_VERSION", 99)
        save_model(create_small_sparse_model(), tmp_path / "m")
    with pytest.raises(InputError, match=r"format 99.*upgrade hdcgen"):
        load_model(tmp_path / "m")


def test_any_corruption_is_detected(tmp_path):
    path, rng = tmp_path / "m", random.Random(0)
    save_model(create_small_sparse_model(), path)
    original = path.read_bytes()
    for offset in rng.sample(range(len(original)), 150):
        flipped = original[:offset] + bytes([original[offset] ^ 0x10]) + original[offset + 1 :]
        for damaged in (original[:offset], flipped):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged|upgrade"):
                load_model(path)


def test_other_safetensors_file_is_refused(tmp_path):
    safetensors.numpy.save_file({"x": np.zeros(3)}, tmp_path / "m")
    with pytest.raises(InputError, match="not an hdcgen model"):
        load_model(tmp_path / "m")


def test_interrupted_save_keeps_the_earlier_model(tmp_path, monkeypatch):
    save_model(create_small_sparse_model(), tmp_path / "m")
    before = read_directory_tree(tmp_path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(files.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(create_small_sparse_model(seed=1), tmp_path / "m")
    assert read_directory_tree(tmp_path) == before
