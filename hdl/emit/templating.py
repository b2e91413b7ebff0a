"""Rendering of the template files that are installed with this package."""

import string
from importlib import resources


def render_template(path: str, /, **values: str) -> str:
    """Return the template `<path>.in`, relative to this package, with each `$key` substituted."""
    template = resources.files("hdcgen.hdl.emit").joinpath(f"{path}.in")
    return string.Template(template.read_text("utf-8")).substitute(values)
