import io
import logging
import sys
import time

from hdcgen.core import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_pipe_gets_plain_lines_with_a_time_estimate(monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, "hdcgen"):
        assert list(progress.track_progress("abc", "Sorting")) == ["a", "b", "c"]
    assert caplog.messages[-1] == "Sorting: 3 of 3, about 0 s left"


def test_a_terminal_gets_one_display_for_nested_work(monkeypatch, caplog):
    monkeypatch.setattr(progress, "BAR_DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with (
        caplog.at_level(logging.INFO, "hdcgen"),
        progress.report_progress("Sweeping [b]", 4) as advance,
        progress.report_progress("Routing"),
    ):
        advance(3)
        deadline = time.monotonic() + 60
        while not all(text in terminal.getvalue() for text in ("Sweeping [b]", "3/4", "Routing")):
            assert time.monotonic() < deadline, terminal.getvalue()
            time.sleep(0.01)
    assert progress._display is None and not caplog.messages


def test_a_library_call_reports_nothing(monkeypatch, caplog):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.WARNING, "hdcgen"):
        assert sum(progress.track_progress(range(4), "Adding")) == 6
    assert not caplog.messages
