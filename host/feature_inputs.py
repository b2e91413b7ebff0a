"""Header constants with which a host converts a table's row into a core's numeric inputs."""

from ..datasets.input_schema import InputSchema
from .driver import Constants


def get_fill_constants(schema: InputSchema) -> Constants:
    """Return the header constant with the replacement of each missing input, if there is one."""
    if not schema.fill_values:
        return {}
    values = [float(schema.fill_values.get(name, 0)) for name in schema.input_names]
    return {"fill_values": ("For each of the names, the value to use when it is missing.", values)}
