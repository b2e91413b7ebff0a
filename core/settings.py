"""Declaring, parsing, validating and changing the fields of a frozen configuration."""

import dataclasses
import difflib
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .errors import InputError

_BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_TYPE_DESCRIPTIONS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def declare_setting(
    default: Any,
    *,
    between: tuple[float, float] | None = None,
    choices: tuple[Any, ...] | None = None,
    hardware: bool = False,
    register: bool = False,
    host: bool = False,
) -> Any:
    """Declare a field of a `Settings` class.

    Args:
        default: The default value.
        between: The inclusive range of the value, or of each number of a tuple.
        choices: The allowed values.
        hardware: Whether it changes only the circuit, and never an answer.
        register: Whether it is the reset value of a register that the host may write.
        host: Whether it only filters samples on the host, before they are sent.

    Returns:
        A dataclass field. A trained model may change it if any of the three flags is set.
    """
    metadata = {"between": between, "choices": choices, "hardware": hardware}
    metadata["mutable"] = hardware or register or host
    return dataclasses.field(default=default, metadata=metadata)


class VerbatimText(str):
    """The value of a text setting that is never a keyword, even if it is spelt `auto`."""


def _convert_value(key: str, value: object, hint: Any) -> Any:
    """Return `value` as the type `hint`, parsing text as the command line gives it."""
    allowed_types = typing.get_args(hint) or (hint,)
    if isinstance(value, VerbatimText) and str in allowed_types:
        return value
    if typing.get_origin(hint) is tuple:
        parts = re.findall(r"[^][()\s,]+", value) if isinstance(value, str) else value
        items: Any = parts if isinstance(parts, list | tuple) and parts else [value]
        return tuple(_convert_value(key, part, allowed_types[0]) for part in items)
    value_type: Any = allowed_types[0]
    keyword = value.strip().lower() if isinstance(value, str) else None
    if type(None) in allowed_types and (value is None or keyword in ("auto", "none")):
        return None
    try:
        if keyword is not None and value_type is not str:
            return _BOOLEAN_WORDS[keyword] if value_type is bool else value_type(keyword)
        scalar: Any = getattr(value, "item", lambda: value)()  # NumPy scalars, as sweeps produce
        if type(scalar) is value_type or (value_type is float and type(scalar) is int):
            return value_type(scalar)
    except (KeyError, ValueError, OverflowError):
        pass
    raise InputError(f"{key} must be {_TYPE_DESCRIPTIONS[value_type]}, got {value!r}")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen set of fields, each declared with `setting` and validated on construction."""

    engine: ClassVar[str]
    """The registered name of the engine that the settings belong to."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _convert_value(field.name, getattr(self, field.name), field.type)
            between, choices = field.metadata["between"], field.metadata["choices"]
            if choices and isinstance(value, str):
                value = value.lower()
            for part in value if isinstance(value, tuple) else [value]:
                if part is not None and between and not between[0] <= part <= between[1]:
                    raise InputError(
                        f"{field.name} must be between {between[0]} and {between[1]}, got {part}"
                    )
            if value is not None and choices and value not in choices:
                allowed = ", ".join(map(str, choices))
                raise InputError(f"{field.name} must be one of {allowed}, got {value!r}")
            object.__setattr__(self, field.name, value)

    def __getstate__(self) -> dict[str, object]:
        """Pickle only the fields. A cached property can hold a closure, which cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def as_dict(self) -> dict[str, Any]:
        """Return the value of every setting, by name."""
        return dataclasses.asdict(self)

    def apply_changes(self, changes: Mapping[str, object]) -> Self:
        """Return a copy with `changes` applied. Values may be text, as in `{"dim": "2000"}`.

        Raises:
            InputError: A key is unknown, or a value is invalid.
        """
        known_keys = list(self.as_dict())
        for key in changes:
            if key not in known_keys:
                close_matches = difflib.get_close_matches(key, known_keys, n=1)
                hint = f"did you mean {close_matches[0]}? " if close_matches else ""
                raise InputError(
                    f"unknown setting {key!r}; {hint}{self.engine} has {', '.join(known_keys)}"
                )
        return dataclasses.replace(self, **changes)
