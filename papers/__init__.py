"""Reproduction of the two papers' tables and figures with hdcgen's engines."""

from .report import Report
from .run import PARTS, reproduce

__all__ = ["PARTS", "Report", "reproduce"]
