"""Test reports in JUnit XML, the format that continuous-integration servers read."""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from ..core.errors import CheckError
from ..core.files import StrPath, write_atomically

_INVALID_XML_CHARACTER = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Case:
    """One test case. It passed unless `failure` or `skipped` is set.

    Attributes:
        name: Name of the case.
        seconds: Wall-clock duration.
        failure: The failure message, if the case failed.
        skipped: The reason, if the case was skipped.
    """

    name: str
    seconds: float = 0.0
    failure: str | None = None
    skipped: str | None = None


def write_junit(path: StrPath, suite_name: str, cases: Sequence[Case]) -> None:
    """Write a report with one test suite.

    Args:
        path: The output file, which is replaced atomically.
        suite_name: Name of the suite, and class name of every case.
        cases: The results. Characters that XML forbids are replaced by U+FFFD.
    """
    totals = {
        "name": suite_name,
        "tests": str(len(cases)),
        "failures": str(sum(case.failure is not None for case in cases)),
        "errors": "0",
        "skipped": str(sum(case.skipped is not None for case in cases)),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for case in cases:
        attributes = {"classname": suite_name, "name": case.name, "time": f"{case.seconds:.3f}"}
        element = ElementTree.SubElement(suite, "testcase", attributes)
        for tag, reason in (("failure", case.failure), ("skipped", case.skipped)):
            if reason is not None:
                ElementTree.SubElement(element, tag, message=reason).text = reason
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode", xml_declaration=True)
    write_atomically(path, io.BytesIO(_INVALID_XML_CHARACTER.sub("\ufffd", text + "\n").encode()))


@contextlib.contextmanager
def report_check_errors(path: StrPath | None, suite_name: str) -> Iterator[None]:
    """Report a `CheckError` raised in the block as one failed case, and re-raise it.

    Otherwise the passing report of an earlier run would remain at `path`.

    Args:
        path: The report file, or `None` for no report.
        suite_name: Name of the suite.
    """
    try:
        yield
    except CheckError as error:
        if path:
            write_junit(path, suite_name, [Case("build and run", failure=str(error))])
        raise
