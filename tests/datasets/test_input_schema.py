"""Which columns training takes as features, how it encodes them, and what the model stores."""

import logging

import numpy as np
import pandas as pd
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
from hdcgen.golden.loading import read_training_data
from support import ROOT

DENSE = preset("dense-features", dim=512, epochs=10)
GHRR = preset("ghrr-features", dim=32, epochs=10)
ROW_COUNT = 120
INDEX = np.arange(ROW_COUNT)
NOISE = np.random.default_rng(0).normal(size=(4, ROW_COUNT))
RUNS = np.array(["sit", "walk", "run"])[INDEX // 40]


def create_table(labels=RUNS, **columns):
    return pd.DataFrame({"x": NOISE[0], **columns, "label": labels})


def infer_schema(table, **options):
    return read_training_data(table, DENSE, **options).origin.schema


ORDERED_COLUMNS = {
    "rising": INDEX * 0.25,
    "falling": 4.2 - INDEX / 1000,
    "repeated": INDEX // 25,
    "jittered": INDEX + 4 * NOISE[1],
    "wrapping": INDEX * 16 % 256,
    "restarting": INDEX % 40,
    "with gaps": np.where(INDEX % 7, INDEX, np.nan),
    "session names": [f"session {k // 20}" for k in INDEX],
}


@pytest.mark.parametrize("kind", ORDERED_COLUMNS)
def test_a_column_in_row_order_is_refused_until_it_is_kept_or_ignored(kind):
    table = create_table(T=ORDERED_COLUMNS[kind])
    with pytest.raises(InputError, match=r"column 'T' follows the row order.*--keep.*--ignore"):
        infer_schema(table)
    assert infer_schema(table, keep="t").features == ("x", "t")
    assert infer_schema(table, ignore=2).features == ("x",)


@pytest.mark.parametrize(
    "values",
    [
        INDEX // 40 * 10 + NOISE[1],
        INDEX >= 40,
        INDEX // 40,
        np.sin(INDEX / 3),
        INDEX == ROW_COUNT - 1,
        np.ones(ROW_COUNT),
    ],
    ids=["separating", "boolean step", "level for each label", "periodic", "rare", "constant"],
)
def test_a_measurement_in_a_sorted_table_needs_no_option(values):
    assert infer_schema(create_table(value=values)).features == ("x", "value")


def test_a_sorted_measurement_stays_a_feature_where_the_labels_are_mixed():
    table = create_table(np.array(["a", "b"])[(NOISE[1] > 0) * 1], rpm=INDEX * 25)
    assert infer_schema(table[["rpm", "x", "label"]]).features == ("rpm", "x")


def test_the_row_order_rule_covers_the_columns_of_an_array(tmp_path):
    np.savez(tmp_path / "d.npz", X=np.c_[NOISE[0], INDEX], y=RUNS)
    with pytest.raises(InputError, match="--ignore 2 "):
        infer_schema(tmp_path / "d.npz")
    model = train(read_data(tmp_path / "d.npz", DENSE, ignore=2), DENSE)
    assert model.prepare([0.5, 1e9]) == model.prepare([0.5])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PassengerId", INDEX[::-1] * 7 % 120),
        ("time", INDEX // 2 / 100),
        ("time", 1.7e18 + NOISE[1] * 1e12),
        ("seconds_elapsed", INDEX / 100),
        ("time", np.random.default_rng(0).permutation(150)[:ROW_COUNT] / 50),
        ("t [ms]", INDEX * 10),
        ("Frame", INDEX),
        ("created", pd.date_range("2026-03-01", periods=ROW_COUNT, freq="h")),
    ],
)
def test_plainly_named_columns_are_left_out_and_reported(caplog, name, values):
    with caplog.at_level(logging.INFO, "hdcgen"):
        assert infer_schema(create_table(**{name: values})).features == ("x",)
    assert f"Left out as identifiers or times: {name}" in caplog.text


def test_a_duration_called_time_is_a_feature_and_an_identifier_can_be_kept():
    table = create_table(time=(300 + 60 * NOISE[1]).round(), has_id=INDEX % 2, sensor_id=INDEX % 3)
    assert infer_schema(table, keep=["Sensor_ID"]).features == ("x", "time", "has_id", "sensor_id")


def test_repeated_names_are_refused_only_for_features():
    table = pd.DataFrame(
        np.c_[INDEX, NOISE[0], INDEX, NOISE[1]], columns=["time", "x", "time", "y"]
    )
    assert infer_schema(table.assign(label=RUNS)).features == ("x", "y")
    with pytest.raises(InputError, match="several columns called 'x'"):
        infer_schema(table.set_axis(["time", "x", "time", "X"], axis=1).assign(label=RUNS))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([*NOISE[1, 1:], "0.4x"], {}, "row 120 of the DataFrame, column value is '0.4x'"),
        ([*(INDEX[1:] % 2), "x"], {}, "column value is 'x', not a number"),
        ([f"{k * 7 % 29}.5 kg" for k in INDEX], {}, "remove the units"),
        ([f"{k % 3}0%" for k in INDEX], {}, "remove the units"),
        ([k % 4 or "#DIV/0!" for k in INDEX], {}, "is '#DIV/0!', not a number"),
        ([f"note {k}b{k}" for k in INDEX], {}, "names or free text.*--ignore 'value'"),
        (NOISE[1], {"ignore": "valu"}, "no column 'valu'; give --ignore .* x, value, label"),
        (NOISE[1], {"ignore": "x", "keep": "X"}, "only one of --keep, --ignore and --label"),
        (NOISE[1], {"ignore": ["x", "value"]}, "no feature beside x, value"),
    ],
)
def test_a_column_that_is_neither_numbers_nor_categories_is_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        infer_schema(create_table(value=values), **options)


def test_encoding_of_categories_booleans_and_missing_values():
    table = pd.DataFrame(
        {
            "age": ["30", "?", "50", "46"],
            "sex": ["F", "m", "f ", "F"],
            "doors": ["2", "2.0", "5more", ""],
            "smokes": ["TRUE", "false", "True", "False"],
            "unused": [None] * 4,
            "target": [10, 9, 10, 2],
        }
    )
    model = train(table, DENSE)
    schema = model.input_schema
    assert model.labels == ("2", "9", "10")
    assert schema.input_names == [
        "age",
        "age=?",
        "sex=m",
        "doors=2",
        "doors=?",
        "doors=5more",
        "smokes",
    ]
    row = schema.encode_row({"smokes": True, "doors": 2, "sex": "M", "age": None})
    assert (list(row.values), row.is_imputed) == ([46, 1, 1, 1, 0, 0, 1], False)
    for sample in ([30, "x", 2, 0], [30, "f", 2, "n/a"]):
        assert Flag.IMPUTED in next(predict(model, [sample])).flags


@pytest.mark.parametrize("config", [DENSE, GHRR], ids=["dense", "ghrr"])
def test_a_saved_model_learns_from_a_category_and_from_what_is_missing(tmp_path, config):
    def write_table(name, seed):
        rng = np.random.default_rng(seed)
        colours, missing = rng.choice(["red", "green", "blue"], 200), rng.random(200) < 0.4
        labels = np.where(missing, "untested", np.where(colours == "green", "go", "stop"))
        values = np.where(missing, np.nan, rng.normal(size=200))
        pd.DataFrame({"colour": colours, "dose": values, "state": labels}).to_csv(tmp_path / name)
        return tmp_path / name

    model = train(read_data(write_table("train.csv", 1), config, label="state"), config)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.input_schema == model.input_schema
    assert evaluate(loaded, write_table("test.csv", 2)).accuracy > 0.97


def test_evaluation_reads_the_text_column_of_training(tmp_path):
    config = preset("dense", dim=256)
    table = pd.DataFrame(
        {"topic": ["a", "b"], "subject": ["refund", "outage"], "message": ["outage", "refund"]}
    )
    save_model(
        train(read_data(table, config, label="topic", text="subject"), config), tmp_path / "m"
    )
    model = load_model(tmp_path / "m")
    assert evaluate(model, table).accuracy == 1
    assert evaluate(model, read_data(table, model, text="message")).accuracy == 0
    with pytest.raises(InputError, match="no column 'subject', which training read"):
        evaluate(model, table.drop(columns="subject"))
    with pytest.raises(InputError, match="read from its column 'message'"):
        evaluate(model, read_data(table, config, label="topic"))


def test_a_format_1_model_refuses_a_missing_value():
    model = load_model(ROOT / "tests" / "fixtures" / "format1-dense-features.safetensors")
    with pytest.raises(InputError, match="is missing, and this model stores no value"):
        model.prepare([np.nan] * len(model.input_schema.features))
