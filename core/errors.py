"""The failures that hdcgen reports. Each message is one line that names the cause and the fix."""


class HdcgenError(Exception):
    """Base of every expected failure. The command line prints it and exits with `exit_code`."""

    exit_code = 2


class InputError(HdcgenError, ValueError):
    """Data, settings or a model file cannot be used."""


class MissingToolError(HdcgenError):
    """An outside program is absent and could not be installed."""


class CheckError(HdcgenError):
    """Hardware disagreed with the golden model, hung, or was rejected by an outside tool."""

    exit_code = 1


class OutOfMemoryError(CheckError):
    """This process, a worker or an outside tool ran out of memory, so a check has no result."""

    exit_code = 2
    MARKER = "ran out of memory"
    """Part of every such message, for results that keep only the text of an error."""
