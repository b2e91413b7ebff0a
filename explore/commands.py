"""The command lines that a report quotes."""

import os
import shlex
from collections.abc import Mapping


def format_setting(value: object) -> str:
    """Return a setting as `--set` takes it."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "auto" if value is None else str(value).lower() if type(value) is bool else str(value)


def format_assignments(settings: Mapping[str, object]) -> list[str]:
    """Return `settings` as `KEY=VALUE` words."""
    return [f"{key}={format_setting(value)}" for key, value in settings.items()]


def format_path_argument(path: object, placeholder: str = "DATA") -> str:
    """Return `path` without a leading hyphen, or `placeholder` for data in memory."""
    if not isinstance(path, str | os.PathLike):
        return placeholder
    text = os.fspath(path)
    return f"./{text}" if text.startswith("-") else text


def format_command(
    *words: str, settings: Mapping[str, object] | None = None, **options: object
) -> str:
    """Return a line for a POSIX shell. Options that are `None` or false are left out."""
    line = ["hdcgen", *words]
    pairs = [(key, item) for key, value in options.items() for item in _list_values(value)]
    for key, value in pairs + [("set", item) for item in format_assignments(settings or {})]:
        flag = "--" + key.replace("_", "-")
        text = os.fspath(value) if isinstance(value, os.PathLike) else format_setting(value)
        if value is True:
            line.append(flag)
        elif value is not None and value is not False:
            line += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(line)


def _list_values(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else [value]
