"""Models from a user's vectors, against encoders written out in NumPy."""

import subprocess
import sys

import numpy as np
import pytest

from hdcgen.golden import InputError, load_model, predict, preset, save_model, train, vectors
from hdcgen.golden.ghrr import Space
from support import generate_corpus

RNG = np.random.default_rng(0)
TEXTS = ["".join(RNG.choice(list("ACGT"), length)) for length in range(6, 26)]
SIGNS = RNG.choice([-1.0, 1.0], (12, 64))
PHASORS = np.exp(2j * np.pi * RNG.random((4, 256)))


def compute_scores(model, samples):
    return model.classify([model.prepare(sample) for sample in samples]).scores


def bind_ngrams(items, text, n, *, permuted=True):
    symbols = items[["ACGT".index(symbol) for symbol in text]]
    count = len(text) - n + 1
    shifted = [np.roll(symbols[k : k + count], (n - 1 - k) * permuted, 1) for k in range(n)]
    return np.prod(shifted, axis=0)


@pytest.mark.parametrize("n", range(1, 7))
def test_signs_keep_every_score_and_tie(n):
    items, classes = SIGNS[:4], SIGNS[4:]
    queries = np.where([bind_ngrams(items, text, n).sum(axis=0) > 0 for text in TEXTS], 1, -1)
    model = vectors.dense(items, classes, alphabet="ACGT", ngram=n)
    assert np.array_equal(2 * compute_scores(model, TEXTS) - 64, queries @ classes.T)


@pytest.mark.parametrize("n", [2, 3])
def test_bits_keep_every_score_and_a_tie_gives_0(n, caplog):
    items, classes = SIGNS[:4, :63], SIGNS[4:, :63]
    queries = np.where([bind_ngrams(items, text, n).sum(axis=0) < 0 for text in TEXTS], -1, 1)
    model = vectors.dense(items < 0, (classes < 0).astype(int), alphabet="ACGT", ngram=n)
    assert np.array_equal(2 * compute_scores(model, TEXTS) - 63, queries @ classes.T)
    assert "tied majority gives 0" in caplog.text


def test_exported_vectors_round_trip():
    trained = train(generate_corpus(), preset("dense", dim=100))
    options = {"alphabet": "text", "labels": trained.labels, "rotated_most": "newest"}
    assert (
        vectors.dense(trained.items, trained.classes, **options).fingerprint == trained.fingerprint
    )


@pytest.mark.parametrize("features", [3, 4])
@pytest.mark.parametrize("levels_by", [{"low": -1, "high": [3]}, {"edges": [-0.5, 0.5, 1.5, 2.5]}])
def test_records_keep_every_score_and_tie(features, levels_by):
    ids, levels, classes = SIGNS[:features], SIGNS[4:9], SIGNS[9:]
    rows = RNG.uniform(-2, 4, (50, features))
    sums = (levels[np.clip(np.round(rows + 1), 0, 4).astype(int)] * ids).sum(axis=1)
    model = vectors.dense_features(ids, levels, classes, **levels_by)
    assert np.array_equal(
        2 * compute_scores(model, rows) - 64, np.where(sums > 0, 1, -1) @ classes.T
    )


@pytest.mark.parametrize(("bits", "error"), [(8, 0.01), (16, 0.0005)])
def test_fhrr_scores_are_the_cosines_but_for_rounding(bits, error):
    sums = np.array([bind_ngrams(PHASORS, text, 2, permuted=False).sum(axis=0) for text in TEXTS])
    units = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    options = {"alphabet": "ACGT", "ngram": 2, "encode_bits": bits, "search_bits": bits}
    model = vectors.ghrr(PHASORS, sums[:5] * 1e60, samples=TEXTS, **options)
    assert compute_scores(model, TEXTS) / 2**16 == pytest.approx(
        (units @ units[:5].conj().T).real, abs=error
    )


def test_a_space_gives_a_ghrr_codebook_that_keeps_order():
    space, words = Space(dim=64), ["ACG", "GCA", "CAT"]
    items, codebook = [space[s] for s in "ACGT"], [space.chain(word) for word in words]
    model = vectors.ghrr(items, codebook, alphabet="ACGT", samples=words, labels=words)
    expected = [[space.chain(word).cosine(entry) for entry in codebook] for word in words]
    assert compute_scores(model, words) / 2**16 == pytest.approx(np.array(expected), abs=0.01)


def test_permuted_fhrr_classes_are_refused():
    classes = [bind_ngrams(PHASORS, text, 3).sum(axis=0) for text in TEXTS]
    with pytest.raises(InputError, match=r"trained with torchhd\.ngrams.*multibind"):
        vectors.ghrr(PHASORS, classes, alphabet="ACGT", samples=TEXTS)


CALLS = {
    "dense": {"items": SIGNS[:4], "classes": SIGNS[4:6], "alphabet": "ACGT"},
    "dense_features": {
        "ids": SIGNS[:2],
        "levels": SIGNS[2:5],
        "classes": SIGNS[5:7],
        "low": 0,
        "high": 1,
        "features": ["x", "y"],
    },
    "ghrr": {"items": PHASORS, "classes": PHASORS[:2], "alphabet": "ACGT", "samples": TEXTS},
}


@pytest.mark.parametrize("kind", CALLS)
def test_a_model_saves_and_keeps_the_order_of_its_labels(kind, tmp_path):
    model = getattr(vectors, kind)(**CALLS[kind], labels=np.array(["z", "a"]))
    save_model(model, tmp_path / "m")
    loaded, samples = load_model(tmp_path / "m"), ["0.2,0.9"] if "features" in kind else TEXTS
    assert loaded.labels == ("z", "a")
    assert list(predict(loaded, samples, top=2)) == list(predict(model, samples, top=2))


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("dense", {"classes": SIGNS[:2] * 3}, "classes holds -?3.*torchhd.normalize"),
        ("dense", {"classes": SIGNS[:2] > 0}, "items holds -1 and classes holds 0"),
        ("dense", {"classes": SIGNS[:2] * np.nan}, "row 0 of classes holds NaN"),
        ("dense", {"classes": SIGNS[0]}, r"shaped \[vectors, dim\], got \[64\]"),
        ("dense", {"classes": SIGNS[:0]}, "must be shaped"),
        ("dense", {"classes": SIGNS[:2].T}, r"one size.*classes is \[64, 2\]"),
        ("dense", {"classes": [[1], [1, 1]]}, "rows of one length"),
        ("dense", {"classes": "classes.npy"}, "must be an array or a tensor"),
        ("dense", {"classes": SIGNS[:2] * 1j}, "use vectors.ghrr"),
        ("dense", {"items": SIGNS[:5]}, "5 rows and the alphabet 4 symbols"),
        ("dense", {"items": SIGNS[:4, :6], "classes": SIGNS[:2, :6], "ngram": 4}, "multiple of 4"),
        ("dense", {"labels": ["a"]}, "1 labels for 2 rows"),
        ("dense", {"labels": "ab"}, "labels must be a list"),
        ("dense", {"labels": ["a", "a"]}, "the same label"),
        ("dense", {"dim": 64}, "dim follows from the vectors"),
        ("dense", {"rotated_most": "first"}, "oldest or newest"),
        ("dense_features", {"high": None}, "give high"),
        ("dense_features", {"high": 0}, "low must be below high"),
        ("dense_features", {"high": [1, 2, 3]}, "high must be a real number, or 2"),
        ("dense_features", {"edges": [0, 1]}, "not both"),
        ("dense_features", {"low": None, "high": None, "edges": [1, 0]}, "2 rising numbers"),
        ("dense_features", {"low": None, "high": None, "edges": [1]}, "must have 2 real numbers"),
        ("dense_features", {"features": ["x", "X"]}, "a different name each"),
        ("ghrr", {"items": PHASORS.real}, "must be complex"),
        ("ghrr", {"items": PHASORS * 2}, "row 0 of items is not unitary"),
        ("ghrr", {"items": PHASORS.reshape(4, -1, 2, 4)}, "square matrices"),
        ("ghrr", {"classes": PHASORS[:2] * [[1], [0]]}, "row 1 of classes is zero"),
        ("ghrr", {"samples": []}, "no sample has 3 symbols"),
        ("ghrr", {"samples": "ACGT"}, "a list of a few typical texts"),
    ],
)
def test_unsupported_vectors_are_rejected(kind, changes, message):
    with pytest.raises(InputError, match=message):
        getattr(vectors, kind)(**CALLS[kind] | changes)


def test_torch_is_not_imported():
    code = "import sys, hdcgen.golden.vectors; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
