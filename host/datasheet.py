"""Rendering an engine's sections of the datasheet from its Markdown template."""

import re
from collections.abc import Mapping

_HEADING = re.compile(r"^## (.+)$", re.MULTILINE)


def format_code_list(constants: Mapping[str, tuple[str, int]]) -> str:
    """Return a Markdown list of the values of `constants`, with their names in the C header."""
    return "\n".join(
        f"- {value}, `{name.upper()}`: {meaning}" for name, (meaning, value) in constants.items()
    )


def render_sections(template_name: str, context: Mapping[str, object]) -> dict[str, str]:
    """Return the text under each second-level heading of a template in `templates/`, by title."""
    import jinja2  # `train` and `eval` import the drivers, and write no datasheet

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hdcgen.host"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    environment.tests["endswith"] = str.endswith
    _, *parts = _HEADING.split(environment.get_template(template_name).render(context))
    return {title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)}
