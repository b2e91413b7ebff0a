import numpy as np
import pytest

from hdcgen.golden import InputError, load_model, preset
from support import ROOT


def test_sparse_preset_is_the_papers_design():
    config = preset("sparse")
    assert (config.dim, config.ngram, config.signature_bits, config.slices) == (10_000, 4, 4, 1)
    assert (config.count_ones(config.item_density), config.count_ones(config.class_density)) == (
        400,
        610,
    )


def test_density_is_taken_as_written():
    assert preset("sparse", dim=100, density=0.29).count_ones(0.29) == 29  # 0.29 * 100 is 28.999...


def test_values_may_be_text_or_numpy():
    parsed = preset(
        "sparse", dim="2_000", learning="Yes", width="auto", storage="RAM", density="0.3"
    )
    assert parsed == preset("sparse", dim=np.int64(2000), learning=True, density=np.float64(0.3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dim": 1000, "width": 2048}, r"width must be between 1 and dim \(1000\), got 2048"),
        ({"dim": 0}, "dim must be between 1 and 262144, got 0"),
        ({"dim": "many"}, "dim must be a whole number, got 'many'"),
        ({"dim": 2.5}, "whole number"),
        ({"dim": True}, "whole number"),
        ({"density": "nan"}, "density must be between 0 and 1"),
        ({"dim": 10}, "item_density 0.04 leaves no ones in 10 bits"),
        ({"dimm": 5}, "did you mean dim"),
        ({"storage": "flash"}, "one of ram, rom"),
        ({"storage": "rom", "learning": True}, "set storage=ram"),
        ({"query_threshold": 7, "count_bits": 3}, "count_bits of at least 4"),
        ({"threshold": 900, "learning": True, "learn_bits": 9}, "learn_bits of at least 10"),
        ({"query_threshold": 1, "query_density": 0.1}, "set one"),
        ({"max_length": 3}, "at least ngram"),
    ],
)
def test_impossible_settings_say_how_to_fix_them(changes, message):
    with pytest.raises(InputError, match=message):
        preset("sparse", **changes)


def test_toml_preset(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfpreset = "sparse"\r\nDim = 512\r\nitem-density = 0.1\r\n')
    assert preset(path, ngram=3) == preset("sparse", dim=512, item_density=0.1, ngram=3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("dim: 5", "not TOML"),
        ('preset = "x"', "unknown preset"),
        ("dim=99\nDIM=98", "twice"),
    ],
)
def test_bad_toml_is_refused(tmp_path, text, message):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        preset(tmp_path / "p.toml")


def test_trained_model_takes_only_hardware_settings():
    assert load_model("langid-sparse", width="64").config.width == 64
    with pytest.raises(InputError, match="density changes the answers"):
        load_model("langid-sparse", density=0.3)


@pytest.mark.parametrize("engine", ["indexed", "sparse", "dense", "segmented", "ghrr"])
def test_every_setting_is_documented(engine):
    name = "baselines" if engine in ("dense", "segmented") else engine
    page = (ROOT / "docs" / f"{name}.md").read_text()
    assert [key for key in preset(engine).as_dict() if f"| `{key}` |" not in page] == []
