import dataclasses
import importlib.metadata
import types

import pytest

from hdcgen.core import registry
from hdcgen.core.builtin_engines import BUILTIN_ENGINES
from hdcgen.golden import InputError, preset

EXTRA = dataclasses.replace(BUILTIN_ENGINES["dense"], presets={"wide": {"dim": 77}})


@pytest.fixture
def install_entry_point(monkeypatch):
    def install(name, value):
        entry_point = types.SimpleNamespace(name=name, value="plugin:ENGINE", load=lambda: value)
        monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [entry_point])

    registry.list_engines.cache_clear()
    yield install
    registry.list_engines.cache_clear()


def test_an_entry_point_adds_its_presets(install_entry_point):
    install_entry_point("extra", EXTRA)
    assert preset("wide").dim == 77
    assert list(registry.list_engines()) == [*BUILTIN_ENGINES, "extra"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("dense", EXTRA, "reuses the name 'dense'"),
        ("extra", BUILTIN_ENGINES["sparse"], "reuses the name 'sparse'"),
        ("extra", object(), "is not an hdcgen.core.engine.Engine"),
    ],
)
def test_a_bad_entry_point_is_named_and_built_in_presets_still_work(
    install_entry_point, name, value, message
):
    install_entry_point(name, value)
    with pytest.raises(InputError, match=message):
        preset("wide")
    assert preset("dense").engine == "dense"
