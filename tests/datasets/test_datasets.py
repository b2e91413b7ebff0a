import pytest

from hdcgen.core import text_files
from hdcgen.datasets.examples import ReadOptions, subsample_evenly
from hdcgen.datasets.readers.labelled import read_texts
from hdcgen.golden import InputError
from hdcgen.golden.text.alphabet import Alphabet
from support import write_files

EXAMPLES = [("en", "one, two"), ("fr", "deux été")]


@pytest.mark.parametrize(
    "files",
    [
        {"en.txt": "one, two\n", "fr.txt": "deux été"},
        {"en.TXT": "\ufeffone, two\r\n\r\n", "fr.txt": "\r \rdeux été\r", "README.txt": "x"},
        {"en/1.txt": "one, two\n", "fr/any": "deux été", "fr/.DS_Store": b"\xff", ".git/x": ""},
    ],
)
def test_directory_layouts(tmp_path, files):
    assert list(read_texts(write_files(tmp_path, files))) == EXAMPLES


@pytest.mark.parametrize(
    "content",
    [
        'label,text\nen,"one, two"\nfr,deux été\n',
        "\ufeffText;LABEL\r\none, two;en\r\n;\r\n\r\ndeux été; fr \r\n",
        'My label list, 2026\n\nid\tlabel\tsentence\n1\ten\t"one, two"\n2\tfr\tdeux été\n',
        '"label", "words",\n"en", "one, two",\nlabel,words,\nfr,deux été,\n',
        'id,label,review\n1,en,"one, two"\n2,fr,deux été\n',
        '\ufefflabel,text\nen,"one, two"\n\ufefflabel,text\nfr,deux été\n',
        "label|text\ren|one, two\rfr|deux été",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert list(read_texts(write_files(tmp_path, {"d.csv": content}) / "d.csv")) == EXAMPLES


def test_columns_can_be_named(tmp_path):
    path = write_files(tmp_path, {"d.csv": 'Lang,a,b\nen,x,"two\nlines"\n'}) / "d.csv"
    assert list(read_texts(path, ReadOptions(label="lang", text="B"))) == [("en", "two\nlines")]


def test_bare_quotation_mark_in_a_tsv_drops_no_rows(tmp_path):
    path = write_files(tmp_path, {"d.tsv": 'label\ttext\na\t"Hi" he said\nb\t5" nail\n'}) / "d.tsv"
    assert list(read_texts(path)) == [("a", '"Hi" he said'), ("b", '5" nail')]


def test_binary_files_keep_every_byte(tmp_path):
    ((_, text),) = read_texts(
        write_files(tmp_path, {"a/x": b"\0\xff\r\n"}), alphabet=Alphabet.from_name("bytes")
    )
    assert text.encode(errors="surrogateescape") == b"\0\xff\r\n"


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "nowhere", "does not exist"),
        ({}, ".", "no <label>.txt files"),
        ({"a.txt": "\n \n"}, ".", "a.txt is empty"),
        ({"a.txt": "é".encode("latin-1")}, ".", "not UTF-8"),
        ({"a.txt": "text".encode("utf-16-le")}, ".", "NUL bytes"),
        ({"train/a.txt": "x", "test/a.txt": "y"}, ".", "holds splits"),
        ({"train/a.txt": "x"}, ".", "holds splits"),
        ({"d": 'label\ttext\na\t"one\nfriend\tof mine"\n'}, "d", "line 2 has a stray quotation"),
        ({"a.txt": "x", "b/1": "y"}, ".", "holds both"),
        ({"a/b/1": "x"}, ".", "only sample files"),
        ({"d": "kind,text\na,b\n"}, "d", "--label"),
        ({"d": "id,label\n1,a\n"}, "d", "--text"),
        ({"d": "\n"}, "d", "d is empty"),
        ({"d": "label,x,y\na,b,c\n"}, "d", "--text"),
        ({"d": "label,label,text\na,b,c\n"}, "d", "2 columns called 'label'"),
        ({"d": "label,text\na,b\na,b,c\n"}, "d", "line 3 has 3 cells"),
        ({"d": "label,text\n,b\n"}, "d", "line 2 has an empty label"),
        ({"d": 'label,text\na,b\na,"b\nc,d\n'}, "d", "line 3 has a stray quotation mark"),
        ({"d": 'label,text\n"a\nb",c\n'}, "d", "control character"),
    ],
)
def test_bad_data_names_the_cause(tmp_path, files, path, message):
    with pytest.raises(InputError, match=message):
        list(read_texts(write_files(tmp_path, files) / path))


def test_overlong_line_is_refused_not_split(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_SAMPLE_CHARS", 10)
    with pytest.raises(InputError, match="over 10 characters"):
        list(read_texts(write_files(tmp_path, {"a.txt": "x" * 30})))


def test_limit_samples_evenly():
    assert list(subsample_evenly(range(100), 4)) == [12, 37, 62, 87]
    assert list(subsample_evenly(iter(range(3)), 10)) == [0, 1, 2]
