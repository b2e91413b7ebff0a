"""The RTL of a model imported from torchhd gives torchhd's predictions."""

import numpy as np
import pytest

from hdcgen.golden import InputError, load_model, save_model, vectors
from hdcgen.sim import RtlBackend, verify
from support import WORDS, generate_corpus

torch = pytest.importorskip("torch")
torchhd = pytest.importorskip("torchhd")

ALPHABET, LABELS, DIM = "abcdefghijklmnopqrstuvwxyz ", list(WORDS), 256
TEST_TEXTS = [
    text[:length].strip() for length, (_, text) in enumerate(generate_corpus(10, seed=1), 8)
]


@pytest.fixture(autouse=True)
def torch_seed():
    torch.manual_seed(0)


def encode_symbols(text):
    return torch.tensor([ALPHABET.index(symbol) for symbol in text])


def train_centroids(encode, dtype=None):
    model = torchhd.models.Centroid(DIM, len(LABELS), dtype=dtype)
    for label, text in generate_corpus():
        model.add(encode(text)[None], torch.tensor([LABELS.index(label)]))
    return model


def classify_with_rtl(model, samples, directory):
    save_model(model, directory / "m")
    model = load_model(directory / "m")
    with RtlBackend(model, jobs=1) as backend:
        return backend.classify([model.prepare(sample) for sample in samples])


def assert_answers_match(answers, dot_products):
    assert np.array_equal(2 * answers.scores - DIM, dot_products.numpy())
    assert answers.best.tolist() == dot_products.argmax(1).tolist()


@pytest.mark.parametrize("n", [3, 4])
def test_map_text_model_matches_torchhd(n, tmp_path):
    items = torchhd.embeddings.Random(len(ALPHABET), DIM)

    def encode(text):
        return torchhd.normalize(torchhd.ngrams(items(encode_symbols(text)), n))

    trained = train_centroids(encode)
    with pytest.raises(InputError, match=r"torchhd\.normalize"):
        vectors.dense(items, trained, alphabet=ALPHABET, ngram=n)
    classes = torchhd.normalize(trained.weight)
    model = vectors.dense(items, classes, alphabet=ALPHABET, ngram=n, labels=LABELS, width=64)
    dot_products = torchhd.dot_similarity(
        torch.stack([encode(text) for text in TEST_TEXTS]), classes
    )
    assert_answers_match(classify_with_rtl(model, TEST_TEXTS, tmp_path), dot_products)
    assert np.mean(dot_products.argmax(1).numpy() == np.arange(30) // 10) > 0.8
    assert verify(model, simulator="icarus", samples=TEST_TEXTS[:3]).failure is None


def test_bsc_text_with_an_odd_number_of_ngrams():
    items, classes = torchhd.random(27, DIM, "BSC"), torchhd.random(3, DIM, "BSC")
    texts = [text for text in TEST_TEXTS if len(text) % 2]
    queries = torch.stack([torchhd.ngrams(items[encode_symbols(text)]) for text in texts])
    model = vectors.dense(items, classes, alphabet="text")
    answers = model.classify([model.prepare(text) for text in texts])
    assert_answers_match(answers, torchhd.dot_similarity(queries, classes))


def test_map_record_model_matches_torchhd(tmp_path):
    ids = torchhd.embeddings.Random(6, DIM)
    levels = torchhd.embeddings.Level(11, DIM, low=-1.3, high=2.7)
    targets = torch.arange(200) % 4
    rows = (torch.randn(4, 6)[targets] + 0.3 * torch.randn(200, 6)).round(decimals=1)
    queries = torchhd.normalize(torchhd.hash_table(ids.weight, levels(rows)))
    trained = torchhd.models.Centroid(DIM, 4)
    trained.add(queries, targets)
    classes = torchhd.normalize(trained.weight)
    answers = classify_with_rtl(vectors.dense_features(ids, levels, classes), rows, tmp_path)
    assert_answers_match(answers, torchhd.dot_similarity(queries, classes))
    assert np.mean(answers.best == targets.numpy()) > 0.8


@pytest.mark.parametrize(
    ("low", "high", "count"), [(0, 1, 256), (-1, 1, 10), (0, 255, 100), (1e6, 1e6 + 3.3, 7)]
)
def test_level_boundaries_match_torchhd(low, high, count):
    levels = torchhd.embeddings.Level(count, 8, low=low, high=high)
    model = vectors.dense_features(levels.weight[:1], levels, levels.weight[:1])
    (edges,) = model.quantiser.edges
    values = np.concatenate([edges, np.nextafter(edges, np.inf)])
    expected = torchhd.functional.value_to_index(torch.tensor(values), low, high, count)
    assert [model.prepare([value])[0] for value in values] == expected.clamp(0, count - 1).tolist()


def test_fhrr_text_model_matches_torchhd(tmp_path):
    items = torchhd.random(len(ALPHABET), DIM, "FHRR")

    def encode(text):
        return torchhd.multiset(torchhd.multibind(items[encode_symbols(text).unfold(0, 3, 1)]))

    options = {"alphabet": ALPHABET, "samples": TEST_TEXTS, "labels": LABELS, "parallel": 3}
    permuted = train_centroids(
        lambda text: torchhd.ngrams(items[encode_symbols(text)]), torch.complex64
    )
    with pytest.raises(InputError, match="multibind"):
        vectors.ghrr(items, permuted, **options)
    trained = train_centroids(encode, torch.complex64)
    answers = classify_with_rtl(vectors.ghrr(items, trained, **options), TEST_TEXTS, tmp_path)
    cosines = trained(torch.stack([encode(text) for text in TEST_TEXTS])).numpy()
    assert answers.scores / 2**16 == pytest.approx(cosines, abs=0.005)
    assert answers.best.tolist() == cosines.argmax(1).tolist()


def test_gradient_and_integer_tensors_are_accepted_and_bfloat16_is_rejected():
    items = torchhd.random(27, DIM)
    expected = vectors.dense(items, items[:2], alphabet="text").fingerprint
    tensors = (items.clone().requires_grad_(), list(items[:2].to(torch.int8)))
    assert vectors.dense(*tensors, alphabet="text", labels=torch.arange(2)).fingerprint == expected
    with pytest.raises(InputError, match=r"convert a tensor with \.float"):
        vectors.dense(items.bfloat16(), items[:2], alphabet="text")
