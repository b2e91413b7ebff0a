"""Reading Weka's ARFF files with liac-arff."""

import re
from collections.abc import Iterator

from ...core.errors import InputError
from ..input_schema import normalize_column_name
from .source import Source
from .table import Row, Table

_DECLARATION = re.compile(r"\s*(@relation|@attribute)\s+(.*?)\s*", re.IGNORECASE)
_TYPED_NAME = re.compile(r"""('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""")


def _normalise_declaration(line: str) -> str:
    """Rewrite the declarations that Weka accepts and liac-arff rejects or misreads."""
    declaration = _DECLARATION.fullmatch(line)
    if not declaration:
        return line
    if declaration[1].lower() == "@relation":
        return "@relation data"
    if not (typed_name := _TYPED_NAME.fullmatch(declaration[2])):
        return line
    name, declared_type = typed_name.groups()
    if not declared_type.startswith("{"):
        declared_type = "".join(declared_type.lower().split()[:1])  # without a range or format
    # liac-arff truncates the fraction of an integer attribute, and has no dates.
    replacement = {"integer": "numeric", "date": "string"}.get(declared_type, declared_type)
    return f"@attribute {name} {replacement}"


def read_arff_table(source: Source) -> Table:
    """Return the table in `source`. Its last attribute is the label, unless a name selects one."""
    import arff

    def parse_file() -> Iterator:
        """Yield the attributes, and then each row."""
        line_number = 0

        def read_lines() -> Iterator[str]:
            nonlocal line_number
            for line_number, line in enumerate(source.read_lines(), 1):  # noqa: B007
                yield _normalise_declaration(line) if "@" in line[:80] else line

        try:
            content = arff.load(read_lines(), return_type=arff.DENSE_GEN)
            yield content["attributes"]
            for cells in content["data"]:
                yield f"{source.name} line {line_number}", cells
        except InputError:
            raise
        except (arff.ArffException, ValueError) as error:
            if isinstance(error, arff.ArffException):
                error.line = line_number
            raise InputError(f"{source.name} is not valid ARFF: {error!s:.200}") from None

    first_pass = parse_file()
    attributes = next(first_pass)

    def read_rows() -> Iterator[Row]:
        if source.is_stream:
            return first_pass
        next(rows := parse_file())
        return rows

    titles = [name for name, _ in attributes]
    nominal = frozenset(
        normalize_column_name(name) for name, values in attributes if isinstance(values, list)
    )
    return Table(source.name, titles, read_rows, nominal, normalize_column_name(titles[-1]))
