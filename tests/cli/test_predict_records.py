"""`predict` gives one answer for each record, and matches columns by name."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from hdcgen.cli.main import run
from hdcgen.golden import InputError, predict, preset, read_data, save_model, train
from support import generate_corpus

RNG = np.random.default_rng(0)
TARGETS = np.arange(60) % 2
TABLE = pd.DataFrame(
    {
        "temp": RNG.normal(20 + 12 * TARGETS).round(2),
        "hum": RNG.normal(50 - 9 * TARGETS).round(2),
        "door": RNG.integers(2, size=60),
        "label": TARGETS,
    }
)
DENSE = preset("dense-features", dim=256, epochs=3)
TEXT = preset("dense", dim=512)
SUBJECTS = pd.DataFrame(generate_corpus(), columns=["label", "subject"]).assign(message="zinc zinc")
MODELS = {
    "dense": train(TABLE, DENSE),
    "ghrr": train(TABLE, preset("ghrr-features", dim=16, epochs=3)),
    "spectrum": train(TABLE.set_axis(["450", "550", "650", "label"], axis=1), DENSE),
    "identified": train(TABLE.assign(id=range(60))[["id", *TABLE]], DENSE),
    "unnamed": train(read_data(TABLE.set_axis(range(4), axis=1), DENSE, label=4), DENSE),
    "text": train(generate_corpus(), TEXT),
    "subject": train(read_data(SUBJECTS, TEXT, text="subject"), TEXT),
}
ROWS = "20.1,50.2,1\n32.3,41.4,0\n"


@pytest.fixture
def run_predict(tmp_path, capsys):
    def run_command(model, name, content, *options):
        save_model(MODELS.get(model, model), tmp_path / "model")
        (tmp_path / name).write_text(content)
        exit_code = run(["predict", str(tmp_path / "model"), str(tmp_path / name), *options])
        output = capsys.readouterr()
        assert not (exit_code and output.out)
        return output.err if exit_code else output.out.split()

    return run_command


@pytest.mark.parametrize("model", ["dense", "ghrr"])
@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "temp,hum,door\n" + ROWS,
        "Log of May\n\nDoor;note;HUM;temp;label\n1;a;50,2;20,1;\n;;;;\n0;b;41,4;32,3;\n",
        "hum temp door\n50.2 20.1 1\n41.4 32.3 0\n",
        ",temp,hum,door\n0,20.1,50.2,1\n1,32.3,41.4,0\n",
        "20.1,50.2,1,0\n32.3,41.4,0,1\n",
        '{"door": true, "hum": 50.2, "temp": 20.1}\n{"temp": 32.3, "hum": 41.4, "door": 0}\n',
    ],
)
def test_features_are_matched_by_name_or_come_in_training_order(run_predict, model, content):
    assert run_predict(model, "new", content) == ["0", "1"]


@pytest.mark.parametrize(
    ("model", "content"),
    [
        ("spectrum", "450,550,650\n" + ROWS),
        ("spectrum", "550,450,650\n50.2,20.1,1\n41.4,32.3,0\n"),
        ("identified", "id,temp,hum,door\n7,20.1,50.2,1\n8,32.3,41.4,0\n"),
        ("unnamed", ROWS),
        ("unnamed", "a,b,c\n" + ROWS),
        ("unnamed", "0,1,2\n" + ROWS),
        ("unnamed", "20.1,50.2,1,0\n32.3,41.4,0,1\n"),
    ],
)
def test_a_header_is_never_classified(run_predict, model, content):
    assert run_predict(model, "new.csv", content) == ["0", "1"]


def prefix_counter(start, rows):
    return "".join(f"{start + k},{row}\n" for k, row in enumerate(rows))


@pytest.mark.parametrize(
    ("model", "content", "names"),
    [
        ("dense", "humidity,temperature,open\n" + ROWS, "'temp', 'hum', 'door'"),
        ("ghrr", "temp,humidity,door\n" + ROWS, "'hum'"),
        ("dense", "temp,hum,door,temp\n20.1,50.2,1,3\n", "called 'temp'"),
        ("spectrum", "450,551,650\n" + ROWS, "'550'"),
        ("spectrum", "451,551,651\n" + ROWS, "450, 550, 650"),
        ("dense", prefix_counter(0, ROWS.split()), "temp, hum, door"),
        ("ghrr", prefix_counter(0, ROWS.split()), "temp, hum, door"),
        ("dense", prefix_counter(20, ["45,1,0"] * 5), "temp, hum, door"),
        ("dense", "20.1,50.2,1,7.5\n32.3,41.4,0,8.5\n", "temp, hum, door"),
        ("dense", "20.1,50.2\n32.3,41.4\n", "temp, hum, door"),
        ("unnamed", "id,a,b,c\n7,20.1,50.2,1\n8,32.3,41.4,0\n", "id, a, b, c"),
    ],
)
def test_other_columns_are_refused_by_name(run_predict, model, content, names):
    assert names in run_predict(model, "new.csv", content)


@pytest.mark.parametrize("name", ["new.csv", "new.txt", "new"])
@pytest.mark.parametrize(
    ("model", "content"),
    [
        ("text", 'id,source,text\n1,hammer awl,"robin,\nwren"\n\n2,hammer awl,zinc copper\n'),
        ("text", "Export\nSentence\tlabel\nrobin wren\ttools\nzinc copper\ttools\n"),
        ("text", "text\nrobin wren\nzinc copper\n"),
        ("subject", "message;subject\nhammer awl;robin wren\nhammer awl;zinc copper\n"),
    ],
)
def test_a_table_of_text_gets_one_answer_for_each_record(run_predict, name, model, content):
    assert run_predict(model, name, content) == ["birds", "metals"]


@pytest.mark.parametrize(
    "first_line", ["message, robin and wren", "> robin wren", '{"name": "robin wren"}', "robin"]
)
def test_lines_of_text_stay_lines(run_predict, first_line):
    answers = run_predict("text", "new", f"{first_line}\n\nzinc copper\n")
    assert answers == ["birds", "?", "metals"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new", "robin wren\nheron, message\nzinc, copper\n"),
        ("new", "robin wren, class\nheron, wren\nzinc, copper\n"),
        ("new", "id,review\n1,robin wren\n2,heron\n3,zinc copper\n"),
        ("new", "sentence\nrobin wren\nheron\nzinc copper\n"),
        ("new", json.dumps([{"text": t} for t in ("robin wren", "heron", "zinc")], indent=1)),
        ("new", ";old\n>1\nrobinwrenrobinwrenrobin\n>2\nheron heron\n>3\nzinccopper\n"),
        ("new.csv", "robin wren robin wren\nheron, wren\nzinc copper\n"),
        ("new.csv", 'robin wren robin wren\n"heron,\nwren"\nzinc copper\n'),
    ],
)
def test_no_record_is_lost_to_a_header_and_no_header_is_answered(run_predict, name, content):
    assert run_predict("text", name, content) == ["birds", "birds", "metals"]


def test_records_above_a_late_header_are_answered(run_predict):
    assert run_predict("dense", "new", f"{ROWS}temp,hum,door\n{ROWS}") == ["0", "1", "?", "0", "1"]


def test_an_empty_record_of_one_column_keeps_its_position(run_predict):
    assert run_predict("text", "new.csv", 'text\nrobin\n""\n\nzinc\n') == ["birds", "?", "metals"]


def test_the_label_is_not_read_as_text_in_a_file_without_a_header(run_predict):
    model = train(read_data(pd.DataFrame(generate_corpus()), TEXT, label=1), TEXT)
    assert run_predict(model, "new", "hammerchiselpliers\tzinc\n") == ["metals"]


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        ("text", "kind,review\nemail,robin\nmessage,wren\nemail,zinc\n", "--text"),
        ("text", "id\trobin wren and heron\nfr\tzinc copper and nickel\n", "--text"),
        ("subject", "id,author\n1,robin\n", "no column 'subject'"),
    ],
)
def test_a_cell_or_another_column_is_not_taken_for_the_text(run_predict, model, content, message):
    assert message in run_predict(model, "new.csv", content)


def test_an_unclear_text_column_is_refused_until_it_is_named(run_predict):
    content = "title,body\nrobin wren,zinc copper\n"
    assert "--text" in run_predict("text", "new.csv", content)
    assert run_predict("text", "new.csv", content, "--text", "Body") == ["metals"]
    assert "no column 'subject'" in run_predict("subject", "new.csv", "id,message\n1,robin\n")


def test_a_table_of_facts_is_read_by_its_header(run_predict):
    model = train([("fish", "cat\teats"), ("bone", "dog\teats")], preset("ghrr-graph", dim=200))
    assert run_predict(model, "new.csv", "relation,head\neats,dog\neats,cat\n") == ["bone", "fish"]


def test_a_pipe_is_read_as_a_file_is(tmp_path):
    save_model(MODELS["text"], tmp_path / "model")
    rows = "".join(f'{k},"robin,\nwren"\n' for k in range(400))
    command = [sys.executable, "-c", "from hdcgen.cli.main import main; exit(main())"]
    output = subprocess.check_output(
        [*command, "predict", tmp_path / "model", "--json"], input="id,text\n" + rows, text=True
    )
    assert [answer["label"] for answer in json.loads(output)["predictions"]] == ["birds"] * 400


def get_labels(model, samples):
    return [answer.label for answer in predict(MODELS[model], samples)]


@pytest.mark.parametrize("model", ["dense", "ghrr"])
def test_pandas_features_are_matched_by_name(model):
    shuffled, expected = TABLE[["label", "door", "hum", "temp"]], list(map(str, TARGETS))
    assert get_labels(model, shuffled) == expected
    assert get_labels(model, [row for _, row in shuffled.iterrows()]) == expected
    assert get_labels(model, shuffled.itertuples()) == expected
    assert get_labels(model, shuffled.iloc[1]) == ["1"]
    assert get_labels(model, pd.DataFrame(TABLE.to_numpy()[:, :3])) == expected
    renamed = TABLE.drop(columns="label").rename(columns={"hum": "rh"})
    for samples in (renamed, [renamed.iloc[0]], renamed.iloc[0]):
        with pytest.raises(InputError, match="no column 'hum'"):
            get_labels(model, samples)


def test_pandas_text_is_matched_by_name():
    expected = list(SUBJECTS["label"])
    for samples in (SUBJECTS, SUBJECTS["subject"], SUBJECTS.to_dict("records")):
        assert get_labels("subject", samples) == expected
    assert get_labels("subject", SUBJECTS.iloc[0]) == expected[:1]
    assert get_labels("text", pd.Series(["robin wren", None])) == ["birds", None]
    with pytest.raises(InputError, match="cannot tell which column"):
        get_labels("text", SUBJECTS.rename(columns={"message": "body"}))
