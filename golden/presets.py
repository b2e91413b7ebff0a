"""Configurations by name or from a TOML file."""

import tomllib
from pathlib import Path

from ..core.errors import InputError
from ..core.files import StrPath
from ..core.registry import find_preset_engine, get_engine, list_presets, load_engine_part
from ..core.text_files import open_text
from .config import Config

DEFAULT_PRESET = "indexed"

_MAX_CHARS = 1 << 20


def normalize_setting_key(key: str) -> str:
    """Return the name of a setting in its standard spelling: lower case, with underscores."""
    return key.strip().lower().replace("-", "_")


def _create_named_config(name: str) -> Config:
    if (engine := find_preset_engine(name)) is None:
        names = ", ".join(list_presets())
        raise InputError(f"unknown preset {name!r}; give {names} or a TOML file")
    return load_engine_part(engine, "config")(**get_engine(engine).presets[name])


def _read_toml_config(path: Path) -> tuple[Config, dict[str, object]]:
    """Return the configuration in the file at `path`, and the settings that the file gives."""
    with open_text(path) as file:
        text = file.read(_MAX_CHARS + 1)
    if len(text) > _MAX_CHARS:
        raise InputError(f"{path} is too large for a preset; give a TOML file of settings")
    try:
        document = tomllib.loads(text)
        changes = {normalize_setting_key(key): value for key, value in document.items()}
        if not document:
            raise InputError("it is empty; write lines like dim = 2000")
        if len(changes) != len(document):
            raise InputError("a setting is given twice; keep one")
        base_config = _create_named_config(str(changes.pop("preset", DEFAULT_PRESET)).lower())
        return base_config.apply_changes(changes), changes
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}; write lines like dim = 2000") from None


def preset(name: StrPath = DEFAULT_PRESET, /, **changes: object) -> Config:
    """Return a frozen configuration.

    Args:
        name: The name of a preset, or a TOML file with settings at its top level and the name of
            the preset that they change as `preset`.
        **changes: Settings to change. Values may be text, as on the command line.

    Raises:
        InputError: The preset or a setting is unknown, or a value is invalid.
    """
    path = Path(name)
    is_file = (path.is_file() or path.suffix == ".toml") and not find_preset_engine(
        str(name).lower()
    )
    config, file_settings = (
        _read_toml_config(path) if is_file else (_create_named_config(str(name).lower()), {})
    )
    return config.apply_changes(
        file_settings | changes
    )  # so that no dependent default replaces one
