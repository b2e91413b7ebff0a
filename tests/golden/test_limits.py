"""Input past each limit of docs/data.md is refused without reading the rest."""

import itertools

import pytest

from hdcgen.datasets.examples import Dataset
from hdcgen.datasets.readers import fact_files
from hdcgen.golden import InputError, load_model, modelfile, preset, read_data, train


def create_overlong_dataset(example):
    """Return data that fails the test if it is read to its end."""

    def read_examples():
        yield from map(example, range(5000))
        pytest.fail("all the data was read")

    return Dataset(read_examples)


@pytest.mark.parametrize(
    ("name", "key", "maximum"),
    [("indexed", "rows", 1 << 16), ("dense", "dim", 1 << 18), ("ghrr", "dim", 1 << 17)],
)
def test_a_dimension_past_the_limit_is_refused(name, key, maximum):
    assert getattr(preset(name, **{key: maximum}), key) == maximum
    with pytest.raises(InputError, match=key):
        preset(name, **{key: maximum + 1})


@pytest.mark.parametrize("name", ["indexed", "sparse", "ghrr", "ghrr-text"])
def test_too_many_classes_are_refused(name):
    with pytest.raises(InputError, match="classes"):
        train(create_overlong_dataset(lambda k: (f"class{k}", "abcd")), preset(name))


def test_an_overlong_sample_is_refused():
    with pytest.raises(InputError, match="over max_length"):
        train(
            create_overlong_dataset(lambda k: ("a", "abcd" if k else "x" * 65_535)),
            preset("ghrr-text"),
        )


def test_too_many_names_in_a_graph_are_refused(tmp_path):
    lines = (f"a{k}\tb{k}\tc{k}\n" for k in range(2000))
    (tmp_path / "facts").write_text("".join(itertools.chain(lines, ["never\tread\n"])))
    with pytest.raises(InputError, match="over 4194 different names"):
        read_data(tmp_path / "facts", preset("ghrr-graph"))


@pytest.mark.parametrize(
    ("name", "size", "read"),
    [
        ("model", modelfile.MAX_FILE_BYTES, load_model),
        ("facts.tsv", fact_files.MAX_FILE_BYTES, lambda path: train(path, preset("ghrr-graph"))),
        ("preset.toml", 1 << 20, preset),
    ],
)
def test_an_oversized_file_is_refused(tmp_path, name, size, read):
    with (tmp_path / name).open("wb") as file:
        file.truncate(size + 1)  # a sparse file
    with pytest.raises(InputError, match=r"too (large|much)"):
        read(tmp_path / name)
