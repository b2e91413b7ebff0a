"""The GHRR algebra against two independent libraries: holovec's GHRR, and torchhd's FHRR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hdcgen.golden.ghrr import algebra

DIM = 300

parametrize_order = pytest.mark.parametrize("order", [1, 2, 3, 4])


def assert_close(actual, expected):
    assert_allclose(actual, np.asarray(expected), atol=2e-5)


@pytest.fixture
def holovec(order):
    reason = "holovec is not installed; pip install holovec"
    models = pytest.importorskip("holovec.models.ghrr", reason=reason)
    backends = pytest.importorskip("holovec.backends", reason=reason)
    return models.GHRRModel(DIM, order, backend=backends.get_backend("numpy"))


@pytest.fixture(params=["hdcgen", "holovec"])
def symbols(request, holovec, order):
    if request.param == "hdcgen":
        return algebra.random_vectors(np.random.default_rng(0), 3, DIM, order)
    # holovec's vectors from nearby seeds are correlated.
    return np.stack([holovec.random(seed=seed) for seed in (10**5, 10**6, 10**7)])


@pytest.fixture
def torchhd():
    return pytest.importorskip("torchhd", reason="torchhd is not installed; pip install torch-hd")


@pytest.fixture
def torch(torchhd):
    return pytest.importorskip("torch", reason="PyTorch is not installed; pip install torch")


@parametrize_order
def test_binding_and_unbinding_equal_holovec(holovec, symbols):
    a, b, c = symbols
    assert_close(algebra.bind(a, b), holovec.bind(a, b))
    assert_close(algebra.unbind_right(a + c, b), holovec.unbind(a + c, b))
    assert_close(algebra.unbind_left(a, holovec.bind(a, b)), b)


@parametrize_order
def test_both_similarities_equal_holovec(holovec, symbols):
    a, b, c = symbols
    queries = np.stack([a, a + 0.5 * b - c, holovec.bind(a, b), holovec.bind(b, a)])
    expected = [[holovec.similarity(x, y) for y in queries] for x in queries]
    assert_close(algebra.flat_similarities(queries, queries), expected)
    assert_close(algebra.matrix_similarities(queries, queries), expected)


@parametrize_order
def test_bundle_equals_holovec_once_projected_to_unitary(holovec, symbols):
    u, _, vh = np.linalg.svd(algebra.bundle(symbols))
    assert_allclose(u @ vh, holovec.bundle(list(symbols)), atol=1e-3)


@pytest.mark.slow
def test_order_one_equals_torchhd_fhrr(torchhd, torch):
    torchhd_vectors = torchhd.random(3, DIM, "FHRR", generator=torch.Generator().manual_seed(0))
    hdcgen_vectors = torchhd_vectors.numpy().reshape(3, DIM, 1, 1)
    total = torchhd.multiset(torchhd_vectors)
    assert_close(
        algebra.bind(hdcgen_vectors[0], hdcgen_vectors[1]).ravel(),
        torchhd_vectors[0].bind(torchhd_vectors[1]),
    )
    assert_close(algebra.bundle(hdcgen_vectors).ravel(), total)
    unbound = total.bind(torchhd_vectors[0].inverse()).numpy()
    assert_close(
        algebra.unbind_left(hdcgen_vectors[0], algebra.bundle(hdcgen_vectors)).ravel(), unbound
    )
    assert_close(
        algebra.unbind_right(algebra.bundle(hdcgen_vectors), hdcgen_vectors[0]).ravel(), unbound
    )
    scores = torchhd.dot_similarity(total, torchhd_vectors) / DIM
    assert_close(algebra.flat_similarities(algebra.bundle(hdcgen_vectors), hdcgen_vectors), scores)
    assert_close(
        algebra.matrix_similarities(algebra.bundle(hdcgen_vectors), hdcgen_vectors), scores
    )


@pytest.mark.slow
@parametrize_order
def test_commuting_symbols_equal_torchhd_fhrr_on_their_diagonals(torchhd, torch, order):
    def convert_to_fhrr(matrices):
        return torchhd.FHRRTensor(torch.from_numpy(np.linalg.diagonal(matrices).flatten()))

    a, b = algebra.random_vectors(np.random.default_rng(0), 2, DIM, order, commutativity=1)
    assert_close(
        convert_to_fhrr(algebra.bind(a, b)).numpy(), convert_to_fhrr(a).bind(convert_to_fhrr(b))
    )
    assert_close(
        algebra.flat_similarity(a, b),
        torchhd.cosine_similarity(convert_to_fhrr(a), convert_to_fhrr(b)),
    )


@pytest.mark.slow
def test_order_one_features_equal_torchhd_fractional_powers(torchhd, torch):
    torch.manual_seed(0)
    embedding, x = torchhd.embeddings.FractionalPower(4, DIM, "gaussian"), torch.randn(5, 4)
    weights = embedding.weight.detach().numpy().T[..., None]
    hdcgen_vectors = algebra.encode_features(x.numpy(), weights, np.ones((DIM, 1, 1), np.complex64))
    assert_close(hdcgen_vectors.reshape(5, DIM), embedding(x).detach())
