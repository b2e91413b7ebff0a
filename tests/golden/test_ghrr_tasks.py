import itertools
import json
import random

import numpy as np
import pytest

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
from hdcgen.golden.ghrr.model import GhrrModel
from hdcgen.golden.ghrr.training import train_float
from support import generate_corpus

GRAPH = preset("ghrr-graph", dim=500)
FEATURES = preset("ghrr-features", dim=200, epochs=5)
FACTS = "ann\tknows\tbob\nann\tknows\tcy\nbob\tlikes\tann\n"


def predict_labels(model, *samples):
    return [answer.label for answer in predict(model, samples)]


def write_file(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(("order", "min_accuracy", "max_accuracy"), [(2, 0.98, 1), (1, 0, 0.2)])
def test_order_comes_from_binding_alone(order, min_accuracy, max_accuracy):
    rng = random.Random(0)
    classes = ["".join(p) for p in rng.sample(list(itertools.permutations("abcde")), 10)]
    model = train([(label, label) for label in classes], preset("ghrr", dim=1000, order=order))
    test = [
        (label, label[:index] + replacement + label[index + 1 :])
        for label in classes
        for index in range(5)
        for replacement in "acx"
    ]
    assert min_accuracy <= evaluate(model, test).accuracy <= max_accuracy


def test_word_sequences_tolerate_one_unknown_word():
    model = train([("up", "s1 s2 s3"), ("down", "s3, s2, s1")], preset("ghrr", dim=300))
    up, down, empty = predict(model, ["S1 s2 s3", "s3 s9 s1", "s1"])
    assert (up.label, up.flags, down.label, down.flags) == ("up", 0, "down", Flag.UNKNOWN_SYMBOL)
    assert (empty.label, empty.flags) == (None, Flag.TOO_SHORT | Flag.NO_MATCH)


def test_text_longer_than_max_length_is_flagged():
    model = train(generate_corpus(), preset("ghrr-text", dim=200, max_length=100))
    assert evaluate(model, generate_corpus(seed=1)).accuracy == 1
    (answer,) = predict(model, ["robin wren " * 10 + "zinc " * 99])
    assert (answer.label, answer.flags) == ("birds", Flag.TOO_LONG)


def test_every_leaf_of_nested_records_is_recovered(tmp_path):
    keys, rng = ["a", "b", "c", "d"], random.Random(0)
    record = {x: {y: {z: rng.randrange(20) for z in keys} for y in keys} for x in keys}
    path = write_file(tmp_path / "r.json", json.dumps(record | {"e": {"a": [True]}}))
    model = train(path, preset("ghrr-graph", dim=2000))
    assert (evaluate(model, path).samples, evaluate(model, path).accuracy) == (65, 1)
    assert predict_labels(model, "b\ta\tb", "e\ta") == [str(record["b"]["a"]["b"]), "true"]


@pytest.mark.parametrize(
    "text",
    [
        FACTS,
        FACTS.replace("\nbob", "\nsubject\trelation\tobject\nbob"),
        "tail,weight,rel,head\nbob,1,knows,ann\ncy,2,knows,ann\nann,1,likes,bob\n",
        "\ufeffMy facts\r\n\r\nHead;Relation;Tail\r\n"
        + FACTS.replace("\t", "; ").replace("\n", "\r\n"),
        FACTS.replace("\t", " "),
        FACTS.replace("\t", ",") + "\t\t\n",
    ],
)
def test_graph_answers_tails_and_heads(tmp_path, text):
    path = write_file(tmp_path / "facts.tsv", text)
    model = train(path, GRAPH)
    assert model.labels == ("ann", "bob", "cy")
    assert predict_labels(model, "Bob\tlikes", "?\tknows\tcy", "dan\tlikes") == ["ann", "ann", None]
    tails, heads = evaluate(model, path), evaluate(model, read_data(path, GRAPH, label="head"))
    assert (tails.samples, tails.accuracy, heads.samples, heads.accuracy) == (2, 1, 3, 1)


def generate_rings(count, seed):
    """Generate two classes that are not linearly separable, in features of different scales."""
    points = np.random.default_rng(seed).normal(size=(count, 2))
    inside = np.linalg.norm(points, axis=1) < 1.2
    return list(zip(np.where(inside, "in", "out"), points * [1000, 0.001] + [5, 7], strict=True))


def test_features_learn_a_curved_boundary_and_flag_outliers():
    model = train(generate_rings(600, 0), preset("ghrr-features", dim=300))
    assert evaluate(model, generate_rings(300, 1)).accuracy > 0.93
    assert next(predict(model, [[1e9, 7]])).flags == Flag.CLIPPED


def test_one_outlier_does_not_distort_the_feature_scale():
    model = train([*generate_rings(600, 0), ("out", [2e5, 7])], preset("ghrr-features", dim=300))
    assert evaluate(model, generate_rings(300, 1)).accuracy > 0.93
    with pytest.raises(InputError, match="too narrow"):
        train(generate_rings(600, 0), preset("ghrr-features", bandwidth=0.02))


def test_predict_reads_the_table_that_pandas_wrote_and_names_a_bad_line(tmp_path):
    lines = [",x,label", "0,1.5,a", "1,9.5,b"]
    model = train(write_file(tmp_path / "a.csv", "\n".join(lines)), FEATURES)
    assert predict_labels(model, *lines) == [None, "a", "b"]
    with pytest.raises(InputError, match="sample 2: the comma in 1,9 is ambiguous"):
        predict_labels(model, "1.9", "1,9")


def test_questions_of_the_wrong_length_get_no_answer(tmp_path):
    model = train(list(read_data(write_file(tmp_path / "facts", FACTS), GRAPH)), GRAPH)
    assert predict_labels(model, "bob", "", "bob\tlikes\tcy", "a\tb\tc\td") == [
        None,
        None,
        "ann",
        None,
    ]
    with pytest.raises(InputError, match="move it"):
        predict_labels(model, "ann\t?\tbob")


def test_feature_tables_match_columns_by_name(tmp_path):
    rows = [(label, *map(repr, point.tolist())) for label, point in generate_rings(60, 0)]
    comma_table = write_file(
        tmp_path / "a.csv", "x,label,y\n" + "".join(f"{x},{c},{y}\n" for c, x, y in rows)
    )
    semicolon_text = "Y;X;Label\n" + "".join(f"{y};{x};{c}\n".replace(".", ",") for c, x, y in rows)
    model = train(comma_table, FEATURES)
    assert evaluate(model, comma_table) == evaluate(
        model, write_file(tmp_path / "b.csv", semicolon_text)
    )
    assert predict_labels(model, "x,label,y", "5,anything,7", "5\t7", "5;7,0") == [
        None,
        "in",
        "in",
        "in",
    ]


def test_an_update_moves_a_class_towards_or_away_from_the_query():
    model = train(generate_corpus(), preset("ghrr-text", dim=200))
    query = model.prepare("robin hammer")
    scores = [
        m.classify([query]).scores[0, 1]
        for m in (model.updated(1, query, -1), model, model.updated(1, query, 1))
    ]
    assert scores[0] + 9000 < scores[1] < scores[2] - 9000


def test_model_file_keeps_the_schema(tmp_path):
    model = train(generate_rings(50, 0), FEATURES)
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m", parallel=2)
    queries = [loaded.prepare(point) for _, point in generate_rings(9, 1)]
    expected = model.classify([model.prepare(point) for _, point in generate_rings(9, 1)])
    assert len(expected.find_differing_rows(loaded.classify(queries))) == 0


@pytest.mark.parametrize(
    ("config", "name", "text", "message"),
    [
        (GRAPH, "d", "a\tb\tc\na\tb\nx\ty\tz\n", "line 2 has 2 fields"),
        (GRAPH, "d", "a\t?\tc\n", "not a fact"),
        (GRAPH, "d", "a\tknows\tb\nb\tKnows\ta\n", "differ only in case"),
        (FEATURES, "d", "x,label\n1,a\n1e200,b\n", "not a number within"),
        (preset("ghrr", dim=9), "d", "label,text\na,abc\nb,c b a", "'abc' needs two or more words"),
        (GRAPH, "d", "", "no samples"),
        (GRAPH, "d.json", '{"a": ', "not JSON"),
        (GRAPH, "d.json", "[" * 100_000, "not JSON"),
        (FEATURES, "d", "x,label\n1.5,a\n2kg,b\n", "line 3, column x is '2kg'"),
        (FEATURES, "d", "x,label\n1,a\ninf,b\n", "not a number"),
        (FEATURES, "d", "x;label\n1,234;a\n", "ambiguous"),
        (FEATURES, "d", "x,label\n1,a\n1,b\n", "no feature varies"),
        (FEATURES, "d", "x,label\n", "no samples"),
        (preset("ghrr", dim=9), "d", "label,text\na," + "x" * 300, "ghrr-text"),
        (preset("ghrr-text", dim=9), "d", "label,text\na,hello\nb,hi", "no sample of 'b'"),
    ],
)
def test_bad_data_names_the_cause(tmp_path, config, name, text, message):
    with pytest.raises(InputError, match=message):
        train(write_file(tmp_path / name, text), config)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"order": 5}, "between 1 and 4"),
        ({"lanes": 17}, "at most 16"),
        ({"dim": 200_000}, "lower dim"),
    ],
)
def test_invalid_settings_are_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        preset("ghrr", **changes)


@pytest.mark.parametrize(
    ("name", "data", "training", "test", "target"),
    [
        pytest.param("ghrr-graph", "umls", *["triples.tsv"] * 2, 0.93, marks=pytest.mark.slow),
        ("ghrr-features", "cardio", "train.csv", "test.csv", 0.90),
        pytest.param("ghrr-text", "langrec", "train", "test", 0.97, marks=pytest.mark.slow),
    ],
)
def test_real_tasks_reach_their_targets_close_to_floats(
    data_set, name, data, training, test, target
):
    config = preset(name)
    examples = read_data(data_set(data) / training, config)
    float_model = train_float(examples, config)
    model, test = GhrrModel.from_float_model(float_model, examples), data_set(data) / test
    accuracy = evaluate(model, test).accuracy
    assert accuracy >= target
    assert abs(accuracy - evaluate(model, test, backend=float_model).accuracy) <= 0.005


def test_bundled_model_on_langrec(data_set):
    model = load_model("langid-ghrr")
    assert model.config.value_count == 2 * 4096
    assert evaluate(model, data_set("langrec") / "test", limit=4000).accuracy >= 0.97
