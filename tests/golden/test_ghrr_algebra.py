"""The laws of the floating-point GHRR algebra, and the structures built on it."""

import copy
import itertools
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hdcgen.golden import InputError
from hdcgen.golden.ghrr import Hypervector, Space, algebra
from hdcgen.golden.ghrr.algebra import adjoint, bind, flat_similarity
from support import ROOT

parametrize_order = pytest.mark.parametrize("order", [1, 2, 3, 4])


def draw_vectors(count, order, dim=200, commutativity=0.0):
    return algebra.random_vectors(np.random.default_rng(1), count, dim, order, commutativity)


def assert_close(actual, expected):
    assert_allclose(actual, np.broadcast_to(expected, np.shape(actual)), atol=1e-5)


def get_sorted_names(matches):
    return sorted(match.name for match in matches)


@parametrize_order
@pytest.mark.parametrize("commutativity", [0, 0.5, 1])
def test_symbols_are_unitary(order, commutativity):
    a = draw_vectors(3, order, 3000, commutativity)
    assert (a.shape, a.dtype) == ((3, 3000, order, order), np.complex64)
    assert_close(a @ adjoint(a), np.eye(order))


@parametrize_order
def test_unitaries_have_the_moments_of_the_haar_measure(order):
    q = algebra.random_unitaries(np.random.default_rng(0), (2, 10_000), order)
    assert q.shape == (2, 10_000, order, order)
    assert_close(q @ adjoint(q), np.eye(order))
    # QR without its phase correction passes the test above and fails the next line.
    assert_allclose(q.mean(axis=(0, 1)), 0, atol=0.02)
    assert_allclose((abs(q) ** 4).mean(axis=(0, 1)), 2 / (order * (order + 1)), rtol=0.05)
    for power in (1, 2, 3):
        traces = np.linalg.trace(np.linalg.matrix_power(q, power))
        assert np.mean(abs(traces) ** 2) == pytest.approx(min(power, order), rel=0.05)


@parametrize_order
def test_double_precision_is_kept(order):
    a, b = algebra.random_vectors(np.random.default_rng(0), 2, 100, order, dtype=np.complex128)
    assert_allclose(algebra.unbind_left(a, bind(a, b)), b, atol=1e-11)
    assert flat_similarity(a, a) == pytest.approx(1, abs=1e-11)


@parametrize_order
@pytest.mark.parametrize("block", [3, 20, 8192])
@pytest.mark.parametrize("shapes", [((), ()), ((5,), ()), ((2, 1), (3,)), ((0,), ()), ((2, 0), ())])
def test_binding_is_the_matrix_product_at_any_block_size(monkeypatch, order, block, shapes):
    monkeypatch.setattr(algebra, "_BLOCK_MATRICES", block)
    rng = np.random.default_rng(0)
    a, b = (algebra.random_unitaries(rng, (*shape, 7), order) for shape in shapes)
    expected = np.einsum("...ik,...kj->...ij", a, b)
    assert (bind(a, b).shape, bind(a, b).dtype) == (expected.shape, np.complex64)
    assert_close(bind(a, b), expected)


@parametrize_order
def test_binding_is_associative_and_distributes_over_bundling(order):
    a, b, c = draw_vectors(3, order)
    assert_close(bind(bind(a, b), c), bind(a, bind(b, c)))
    assert_close(bind(a, algebra.bundle([b, c])), bind(a, b) + bind(a, c))
    assert_close(bind(algebra.bundle([b, c]), a), bind(b, a) + bind(c, a))
    assert_close(adjoint(bind(a, b)), bind(adjoint(b), adjoint(a)))


def test_bundling_sums_the_given_axis():
    stack = draw_vectors(6, 2).reshape(2, 3, 200, 2, 2)
    assert_close(algebra.bundle(stack), stack[0] + stack[1])
    assert_close(algebra.bundle(stack, axis=-4), stack[:, 0] + stack[:, 1] + stack[:, 2])


@parametrize_order
def test_unbinding_is_exact_on_both_sides(order):
    key, a, b = draw_vectors(3, order)
    assert_close(algebra.unbind_left(key, bind(key, a + b)), a + b)
    assert_close(algebra.unbind_right(bind(a + b, key), key), a + b)


@parametrize_order
def test_symbols_are_nearly_orthogonal_and_binding_keeps_similarity(order):
    a = draw_vectors(5, order, 4000)
    similarities = algebra.flat_similarities(a, a)
    assert_allclose(similarities, np.eye(5), atol=0.05 / order)
    assert_close(algebra.flat_similarities(bind(a[0], a), bind(a[0], a)), similarities)


@parametrize_order
def test_swapped_operands_score_one_over_order_squared(order):
    a, b = draw_vectors(2, order, 10_000)
    assert flat_similarity(bind(a, b), bind(b, a)) == pytest.approx(1 / order**2, abs=0.015)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_commutativity_rises_to_diagonal_matrices(order):
    pairs = [draw_vectors(2, order, 3000, step / 5) for step in range(6)]
    scores = [flat_similarity(bind(a, b), bind(b, a)) for a, b in pairs]
    assert (np.diff(scores) > 0).all()
    assert scores[-1] == pytest.approx(1)
    assert not pairs[-1][..., ~np.eye(order, dtype=bool)].any()
    assert abs(flat_similarity(*pairs[-1])) < 0.05


def test_flat_layout_is_row_major_with_interleaved_parts():
    ramp = np.arange(16, dtype=np.float32)
    a = (ramp[::2] + 1j * ramp[1::2]).reshape(2, 2, 2)
    assert_array_equal(algebra.flatten(a), ramp, strict=True)
    assert_array_equal(algebra.flatten(a.astype(np.complex128)), ramp, strict=True)
    assert list(algebra.flatten(adjoint(a))[:8]) == [0, -1, 4, -5, 2, -3, 6, -7]


@parametrize_order
def test_flattening_and_unflattening_are_views(order):
    a = draw_vectors(3, order)
    restored = algebra.unflatten(algebra.flatten(a), order)
    assert_array_equal(restored, a, strict=True)
    assert np.shares_memory(restored, a)


@parametrize_order
def test_flat_similarity_equals_matrix_similarity(order):
    a = draw_vectors(6, order)
    queries, codebook = (a + 2 * a[::-1]).reshape(2, 3, 200, order, order), a[:4]
    expected = np.einsum("...dij,ndij->...n", queries, codebook.conj()).real / (200 * order)
    assert_close(algebra.flat_similarities(queries, codebook), expected)
    assert_close(algebra.matrix_similarities(queries, codebook), expected)
    assert_close(flat_similarity(queries[:, :, None], codebook), expected)
    assert_close(algebra.matrix_similarity(queries[:, :, None], codebook), expected)


@parametrize_order
@pytest.mark.parametrize("leading", [(), (0,), (2, 3)])
def test_features_encode_as_their_definition(monkeypatch, order, leading):
    monkeypatch.setattr(algebra, "_BLOCK_MATRICES", 20)
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(*leading, 5)), rng.normal(size=(5, 9, order))
    q = algebra.random_unitaries(rng, (9,), order)
    diagonals = np.exp(1j * np.einsum("...f,fjk->...jk", x, weights))[..., None] * np.eye(order)
    encoded = algebra.encode_features(x, weights, q)
    assert (encoded.shape, encoded.dtype) == (diagonals.shape, np.complex64)
    assert_close(encoded, q @ diagonals)


@parametrize_order
def test_feature_similarity_is_a_gaussian_kernel(order):
    rng, width = np.random.default_rng(0), 2.0
    x = rng.normal(size=(12, 3)) * 1.5
    weights = rng.normal(size=(3, 6000, order)) / width
    encoded = algebra.encode_features(x, weights, algebra.random_unitaries(rng, (6000,), order))
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=-1) / (2 * width**2))
    assert_allclose(algebra.flat_similarities(encoded, encoded), kernel, atol=0.04)


def test_a_symbol_depends_on_its_name_and_seed_alone():
    first, second = Space(100), Space(100)
    a, b = first["a"], first["b"]
    assert (second["b"], second[np.str_("a")]) == (b, a)
    assert a != b and a != Space(100, seed=1)["a"]
    assert first["0"] != first.position(0)
    assert list(first) == ["0", "a", "b"] and "a" in first and "c" not in first


def test_a_symbol_is_the_same_in_another_process():
    code = "from hdcgen.golden.ghrr import Space; print(Space(2)['é'].flat.tolist())"
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert output.strip() == str(Space(2)["é"].flat.tolist())


def test_operators_follow_the_algebra():
    space = Space(100, 3)
    a, b, c = (space[name] for name in "abc")
    assert_close((a * b).matrices, a.matrices @ b.matrices)
    assert_close((sum([a, b, c]) - b).matrices, a.matrices + c.matrices)
    assert np.float32(2) * a == a * 2 == a + a == -(-2.0 * a)
    assert (a * b * c).unbind_left(a).unbind_right(c).similarity(b) == pytest.approx(1)
    assert (a * a.adjoint()).similarity(space.chain([])) == pytest.approx(1)
    assert (3 * a).similarity(a) == pytest.approx(3)
    assert (3 * a).cosine(-a) == pytest.approx(-1)
    assert (a - a).cosine(b) == 0
    assert len({a - a, -(a - a), space.bundle([])}) == 1
    for invalid_call in (lambda: a + 1, lambda: 1 + a, lambda: a * "b", lambda: a * 1j):
        with pytest.raises(TypeError):
            invalid_call()


def test_a_hypervector_is_immutable():
    source = draw_vectors(1, 2)[0]
    a = Hypervector(source)
    source[:] = 0
    assert a.similarity(a) == pytest.approx(1)
    for duplicate in (a, copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
        assert duplicate == a
        assert not duplicate.matrices.flags.writeable and not duplicate.flat.flags.writeable


def test_sequences_and_chains_keep_their_order():
    space = Space()
    sequence = space.sequence("mississippi")
    assert [space.query(sequence, i) for i in range(12)] == [*"mississippi", None]
    assert space.chain("abc").similarity(space.chain("cba")) == pytest.approx(0.25, abs=0.05)
    assert space.chain("abc").similarity(space.chain("abd")) == pytest.approx(0, abs=0.05)


def create_nested_record():
    """Return a record with the same three keys at all three levels, and the leaf at each path."""
    leaves = {path: "leaf " + "".join(path) for path in itertools.product("xyz", repeat=3)}
    record = {a: {b: {c: leaves[a, b, c] for c in "xyz"} for b in "xyz"} for a in "xyz"}
    return record, leaves


@pytest.mark.parametrize("order", [2, 3, 4])
def test_nested_records_distinguish_keys_that_repeat_across_levels(order):
    space, (record, leaves) = Space(order=order), create_nested_record()
    vector = space.record(record)
    for path, leaf in leaves.items():
        assert space.query(vector, *path) == leaf
        assert get_sorted_names(space.cleanup(space.descend(vector, *path))) == [leaf]
    assert space.query(vector, "x", "y") is None
    assert space.query(vector, "x", "y", "absent") is None
    inner = space.descend(vector, "z")
    assert space.query(inner, "x", "y") == "leaf zxy"


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_reordered_path_with_a_repeated_key_stays_below_the_threshold(order):
    space = Space(order=order)
    vector = space.record({"y": {"x": {"x": "leaf"}}})
    crosstalk = space.descend(vector, "x", "x", "y").similarity(space["leaf"])
    assert crosstalk == pytest.approx(2 / order**2, abs=0.04)
    assert space.query(vector, "x", "x", "y") is None


@pytest.mark.parametrize("settings", [{"order": 1}, {"commutativity": 1}])
def test_commuting_symbols_confuse_paths_with_the_same_keys(settings):
    space = Space(8000, **settings)
    matches = space.cleanup(space.descend(space.record(create_nested_record()[0]), "x", "x", "y"))
    assert get_sorted_names(matches) == ["leaf xxy", "leaf xyx", "leaf yxx"]


def test_records_hold_sequences_and_hypervectors():
    space = Space()
    tags = space.bundle(["red", "old"])
    vector = space.encode({"stops": [{"city": "Oslo"}, {"city": "Bergen"}], "tags": tags, 7: "up"})
    assert space.query(vector, "stops", 1, "city") == "Bergen"
    assert space.query(vector, 7) == "up"
    assert get_sorted_names(space.cleanup(space.descend(vector, "tags"))) == ["old", "red"]


def test_trees_are_read_by_child_index():
    space = Space()
    tree = space.tree("-", space.tree("*", "a", space.tree("-", "b", "c")), space.tree("/", "d"))
    labels = {(): "-", (0,): "*", (0, 0): "a", (0, 1): "-", (0, 1, 0): "b", (0, 1, 1): "c"}
    labels |= {(1,): "/", (1, 0): "d"}
    for path in (p for depth in range(4) for p in itertools.product((0, 1), repeat=depth)):
        assert space.query(tree, *path) == labels.get(path)


def test_graph_queries_find_every_edge_and_no_reversed_one():
    space, rng = Space(4000), np.random.default_rng(0)
    nodes, labels = [f"node {i}" for i in range(10)], ["likes", "owes"]
    edges = [edge for edge in itertools.product(nodes, labels, nodes) if rng.random() < 0.2]
    graph = space.graph(edges)
    for node, label in itertools.product(nodes, labels):
        tails = [t for h, r, t in edges if (h, r) == (node, label)]
        heads = [h for h, r, t in edges if (r, t) == (label, node)]
        assert get_sorted_names(space.tails(graph, node, label, among=nodes)) == tails
        assert get_sorted_names(space.heads(graph, label, node, among=nodes)) == heads
    for head, tail in itertools.product(nodes, nodes):
        relations = [r for h, r, t in edges if (h, t) == (head, tail)]
        assert get_sorted_names(space.relations(graph, head, tail, among=labels)) == relations


def test_subtracting_an_edge_removes_it():
    space = Space()
    graph = space.graph([("a", "to", "b"), ("a", "to", "c")]) - space.chain(["a", "to", "b"])
    assert get_sorted_names(space.tails(graph, "a", "to")) == ["c"]


def test_cleanup_ranks_filters_and_breaks_ties_by_name():
    space = Space()
    vector = space["a"] + 2 * space["b"] + 0.25 * space["c"]
    assert [match.name for match in space.cleanup(vector)] == ["b", "a"]
    assert [round(match.score) for match in space.cleanup(vector, threshold=0.1)] == [2, 1, 0]
    assert get_sorted_names(space.cleanup(vector, among=["a", "c", "a"])) == ["a"]
    assert [match.name for match in space.cleanup(0 * vector, threshold=0)] == ["a", "b", "c"]
    assert Space().query(vector) is None
    assert Space().query(vector, among=["a", "b"]) == "b"


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda s: Space(0), "dim must be a whole number of at least 1, got 0"),
        (lambda s: Space(order=5), "order must be a whole number between 1 and 4, got 5"),
        (lambda s: Space(commutativity=np.nan), "commutativity must be between 0 and 1, got nan"),
        (lambda s: Space(seed=-1), "seed must be a whole number of at least 0, got -1"),
        (lambda s: s[3], "name must be a str, got 3"),
        (lambda s: s.encode({"age": 3}), "cannot encode 3; use a str"),
        (lambda s: s.query(s["a"], -1), "position must be a whole number of at least 0, got -1"),
        (lambda s: s.graph(["abc"]), "an edge must be .head, relation, tail., got 'abc'"),
        (lambda s: s.cleanup(s["a"], among="ab"), "among must be a list of names"),
        (lambda s: s.cleanup(Space(3)["a"]), "does not fit Space.dim=4"),
        (lambda s: s["a"] + Space(1)["a"], "take both from one Space"),
        (lambda s: s["a"].similarity("b"), "a name needs space.name."),
        (lambda s: Hypervector(np.ones((4, 2))), "shaped .dim, order, order., got .4, 2."),
        (lambda s: bind(draw_vectors(1, 2), draw_vectors(1, 3)), "must share dim and order"),
        (lambda s: adjoint(np.ones((4, 2, 3))), "must be shaped .*, got .4, 2, 3."),
        (lambda s: algebra.bundle(s["a"].matrices), "axis 0 is not a leading axis"),
        (lambda s: algebra.unflatten(np.ones(12), 2), "multiple of 8, got 12"),
        (lambda s: algebra.unflatten(np.ones(8, complex), 2), "flat vectors must be real"),
        (lambda s: algebra.flat_similarities(*draw_vectors(2, 2)), "a codebook must be shaped"),
        (lambda s: algebra.encode_features([1], np.ones((2, 4, 2)), s["a"].matrices), "weights"),
    ],
)
def test_errors_name_their_cause(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call(Space(4))


def test_flattening_benchmark_prints_its_tables():
    command = [sys.executable, ROOT / "bench" / "ghrr_flattening.py", "--dims=8", "--rounds=1"]
    output = subprocess.check_output(command, text=True)
    assert "| Flattened / FHRR |" in output and "| `bind`, ms |" in output
