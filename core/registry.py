"""The engine registry: the built-in engines, and those that other packages add by entry point.

Reading the entry points takes tens of milliseconds, so a built-in name never causes it.
"""

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

from .builtin_engines import BUILTIN_ENGINES
from .engine import Engine, Part
from .errors import InputError

ENTRY_POINT_GROUP = "hdcgen.engines"


def _index_presets(engines: Mapping[str, Engine]) -> dict[str, str]:
    return {preset: name for name, engine in engines.items() for preset in engine.presets}


@functools.cache
def list_engines() -> Mapping[str, Engine]:
    """Return every engine by name, the built-in ones first.

    Raises:
        InputError: An entry point cannot be loaded, is not an `Engine`, or repeats a name.
    """
    from importlib.metadata import entry_points

    engines = dict(BUILTIN_ENGINES)
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        description = f"the installed engine {entry_point.name!r} ({entry_point.value})"
        try:
            engine = entry_point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"cannot load {description}: {error}; reinstall it") from None
        if not isinstance(engine, Engine):
            raise InputError(f"{description} is not an hdcgen.core.engine.Engine; correct it")
        repeated_presets = _index_presets(engines).keys() & engine.presets
        if repeated := {entry_point.name} & engines.keys() or repeated_presets:
            raise InputError(f"{description} reuses the name {min(repeated)!r}; rename it")
        engines[entry_point.name] = engine
    return engines


def list_presets() -> dict[str, str]:
    """Return the name of each preset's engine, by the preset's name."""
    return _index_presets(list_engines())


def find_preset_engine(preset: str) -> str | None:
    """Return the name of the engine that has `preset`, or `None` if no engine has it."""
    return _index_presets(BUILTIN_ENGINES).get(preset) or list_presets().get(preset)


def get_engine(name: str) -> Engine:
    """Return the engine called `name`.

    Raises:
        InputError: No such engine is installed.
    """
    if engine := BUILTIN_ENGINES.get(name) or list_engines().get(name):
        return engine
    raise InputError(
        f"unknown engine {name!r}; this hdcgen has {', '.join(list_engines())}, so install the "
        "package that provides it, or try upgrading"
    )


def load_engine_part(engine: str, part: Part) -> Any:
    """Import one part of the engine called `engine`. An optional part that it lacks is `None`."""
    reference = getattr(get_engine(engine), part)
    return reference and pkgutil.resolve_name(reference)
