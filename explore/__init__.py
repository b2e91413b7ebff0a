"""Design-space exploration and reports. See docs/sweep.md."""

from .design_report import Report, report
from .front import Point
from .outcome import Sweep
from .search import sweep

__all__ = ["Point", "Report", "Sweep", "report", "sweep"]
