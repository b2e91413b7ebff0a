"""Progress of long work: a Rich bar with a time estimate on a terminal, and log lines otherwise.

Nothing is reported unless the `hdcgen` logger is enabled for INFO, as the command line sets it.
"""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Item = TypeVar("Item")

BAR_DELAY_SECONDS = 1.0
"""Shorter work shows no bar, and does not import Rich."""
LOG_INTERVAL_SECONDS = 10.0

_log = logging.getLogger(__name__)
_lock = threading.RLock()
_display: "Progress | None" = None  # shared by nested work, since a terminal has one live area


def _open_display() -> "Progress":
    global _display
    if _display is None:
        from rich import progress
        from rich.console import Console

        _display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        _display.start()
    return _display


class _Task:
    """One piece of work, and its bar once it has run for `BAR_DELAY_SECONDS`."""

    def __init__(self, description: str, total: int | None) -> None:
        self._description, self._total, self._completed = description, total, 0
        self._start_time = self._log_time = time.monotonic()
        self._bar: TaskID | None = None
        self._timer = threading.Timer(BAR_DELAY_SECONDS, self._show_bar)
        self._uses_bar = sys.stderr is not None and sys.stderr.isatty()
        if self._uses_bar:
            self._timer.start()

    def _show_bar(self) -> None:
        with _lock:
            if not self._timer.finished.is_set():
                self._bar = _open_display().add_task(
                    self._description, total=self._total, completed=self._completed
                )

    def advance(self, count: int = 1) -> None:
        with _lock:
            self._completed += count
            if self._bar is not None:
                _open_display().advance(self._bar, count)
            elif not self._uses_bar and time.monotonic() - self._log_time >= LOG_INTERVAL_SECONDS:
                self._log_time = time.monotonic()
                _log.info("%s: %s", self._description, self._format_status())

    def _format_status(self) -> str:
        if not (self._total and self._completed):
            return f"{self._completed:,} done"
        seconds = (self._log_time - self._start_time) * (self._total / self._completed - 1)
        return f"{self._completed:,} of {self._total:,}, about {seconds:.0f} s left"

    def close(self) -> None:
        global _display
        with _lock:
            self._timer.cancel()
            if self._bar is not None and _display is not None:
                _display.remove_task(self._bar)
                if not _display.tasks:
                    _display.stop()
                    _display = None


@contextlib.contextmanager
def report_progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Report the progress of the work in the `with` block.

    Args:
        description: What is being done, such as `Retraining`.
        total: The number of steps, or `None` if that is unknown, as for an outside tool.

    Yields:
        A thread-safe function that takes the number of steps that were just completed.
    """
    if not _log.isEnabledFor(logging.INFO):
        yield lambda count: None
        return
    with contextlib.closing(_Task(description, total)) as task:
        yield task.advance


def track_progress(
    items: Iterable[Item], description: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`, and report each as one step of `total`, which defaults to their number."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with report_progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)
