import pytest

from hdcgen.datasets.readers.fact_files import read_facts
from hdcgen.golden import InputError

FACTS = [("Zoë", "lives in", "New York"), ("bob", "weighs", "1,5"), ("#ai", "is", "a tag")]
TSV_FACTS = "".join("\t".join(fact) + "\n" for fact in FACTS)
HEADER = "head\trelation\ttail\n"


def write_and_read_facts(tmp_path, text, name="facts"):
    (tmp_path / name).write_bytes(text.encode())
    return list(read_facts(tmp_path / name))


@pytest.mark.parametrize(
    "text",
    [
        "# Exported: 2026-08-06\n# by\tsome\tone\n" + TSV_FACTS,
        "My family facts\n" + HEADER + TSV_FACTS,
        "A report\t\t\n\t\t\n" + TSV_FACTS,
        "Who\t\tWhat\n" + HEADER + TSV_FACTS,
        TSV_FACTS.replace("\t", ";"),
        TSV_FACTS.replace("New York", "New\N{NO-BREAK SPACE}York"),
        "Entity1\tRelationship\tEntity2\n" + TSV_FACTS,
        "head_id\trelation_id\ttail_id\n" + TSV_FACTS,
        "head\trelation\ttail\tnote\n" + TSV_FACTS.replace("\n", "\t\n"),
        "\ufeff" + HEADER + TSV_FACTS.replace("bob", "\ufeff" + HEADER + "bob"),
    ],
)
def test_titles_headers_comments_and_separators_are_recognised(tmp_path, text):
    assert write_and_read_facts(tmp_path, text) == FACTS


def test_the_full_stop_of_n_triples_is_not_a_field(tmp_path):
    assert write_and_read_facts(tmp_path, "<a> <b> <c> .\n") == [("<a>", "<b>", "<c>")]


def test_a_separator_inside_one_name_does_not_split_it(tmp_path):
    assert write_and_read_facts(tmp_path, "a b c\nd e f,g\nh i j\n")[1] == ("d", "e", "f,g")


def test_json_lines_are_records_and_equal_numbers_get_one_literal(tmp_path):
    facts = write_and_read_facts(
        tmp_path, '{"a": 42, "b": 1.50}\n\n{"c": [42.0, 15e-1]}\n', "r.JSONL"
    )
    assert facts == [("a", "42"), ("b", "1.50"), ("c", "42"), ("c", "1.50")]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("My family facts\n" + TSV_FACTS, "f", "line 1 has 1 fields.*start a title with '# '"),
        (TSV_FACTS + "Exported by me\n", "f", "line 4 has 1 fields"),
        ("head,relation\na,b\n", "f", "line 1 is a header that lacks"),
        (HEADER + "a\tb\t\n", "f", "line 2 has an empty label"),
        (TSV_FACTS + 'a\tb\t"c\nd"\n', "f", "line 4: .* stray quotation mark"),
        ('{"a": 1}\n{"a": \n', "f.jsonl", "line 2 is not JSON"),
        ('{"a": 1e' + "9" * 30 + "}", "f.json", "not JSON"),
    ],
)
def test_malformed_input_is_reported_with_its_line(tmp_path, text, name, message):
    with pytest.raises(InputError, match=message):
        write_and_read_facts(tmp_path, text, name)
