"""The tables and plots that `reproduce` returns, and writing them to a directory."""

import io
import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from ..core.errors import CheckError, OutOfMemoryError
from ..core.files import StrPath
from ..core.markdown import format_markdown_table
from ..hdl.emit.output_directory import OutputFiles, write_output_directory

Series = Mapping[int, Sequence[float]] | Mapping[float, Sequence[float]]
"""The measurements at each x value."""

_PLOT_NAMES = {
    "accuracy": ("threshold.png", "dimension.png", "item-density.png"),
    "silicon": ("item-density-silicon.png",),
    "ghrr": ("ghrr-flattening.png",),
}

_log = logging.getLogger(__name__)


def describe_part_output(part: str) -> OutputFiles:
    """Return the files that `Report.save` may write for `part`."""
    return OutputFiles(f"hdcgen-{part}.json", (f"{part}.md", *_PLOT_NAMES.get(part, ())))


def format_mean_and_deviation(values: Sequence[float], scale: float = 100) -> str:
    """Format the mean of `values` times `scale`, and the standard deviation if it is defined."""
    mean = f"{scale * statistics.mean(values):.1f}"
    return f"{mean} ± {scale * statistics.stdev(values):.1f}" if len(values) > 1 else mean


def format_number(value: float) -> str:
    """Format `value` to three significant digits, or as a whole number from 100 upwards."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


@dataclass(frozen=True)
class Table:
    """A table of results. `note` states the units and the method of measurement."""

    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def to_markdown(self) -> str:
        return (
            f"### {self.title}\n\n{self.note}\n\n{format_markdown_table(self.columns, self.rows)}\n"
        )


@dataclass(frozen=True)
class Plot:
    """A row of panels. `panels` maps each panel's y-axis label to its series, by name."""

    file: str
    title: str
    x_label: str
    panels: Mapping[str, Mapping[str, Series]]

    def render_png(self) -> bytes:
        canvas = Figure(figsize=(4.4 * len(self.panels), 3.6), layout="constrained")
        canvas.suptitle(self.title)
        (axes_row,) = canvas.subplots(1, len(self.panels), squeeze=False)
        for axes, (label, lines) in zip(axes_row, self.panels.items(), strict=True):
            for name, series in lines.items():
                means = [statistics.mean(values) for values in series.values()]
                errors = [statistics.stdev(v) if len(v) > 1 else 0 for v in series.values()]
                style = "x--" if "paper" in name else "o-"
                axes.errorbar(list(series), means, errors, fmt=style, label=name, markersize=4)
            axes.set(xlabel=self.x_label, ylabel=label)
            if "ccuracy" not in label:
                axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
            axes.grid(alpha=0.3)
            axes.legend(fontsize=8)
        image = io.BytesIO()
        canvas.savefig(image, format="png", dpi=110, metadata={"Software": None})
        return image.getvalue()


@dataclass
class Report:
    """The results of `reproduce`."""

    parts: dict[str, list[Table | Plot]] = field(default_factory=dict)
    """The tables and plots of each part that ran, by part name."""
    skipped: list[str] = field(default_factory=list)
    """A message for each result that needs a tool, library or GPU that is not available."""
    failures: list[str] = field(default_factory=list)
    """`<part>: <error>` for each part that did not finish."""

    @property
    def tables(self) -> list[Table]:
        """The tables of all parts."""
        return [item for part in self.parts.values() for item in part if isinstance(item, Table)]

    @property
    def plots(self) -> list[Plot]:
        """The plots of all parts."""
        return [item for part in self.parts.values() for item in part if isinstance(item, Plot)]

    def markdown(self) -> str:
        """Return the tables and the list of skipped results as Markdown."""
        sections = [table.to_markdown() for table in self.tables]
        if self.skipped:
            sections.append("### Skipped\n\n" + "".join(f"- {reason}\n" for reason in self.skipped))
        return "\n".join(sections)

    def raise_on_failure(self) -> None:
        """Raise a `CheckError` that lists the `failures`, if there are any."""
        if self.failures:
            is_out_of_memory = all(OutOfMemoryError.MARKER in text for text in self.failures)
            raise (OutOfMemoryError if is_out_of_memory else CheckError)("; ".join(self.failures))

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write `<part>.md` and the plots of each part.

        A part that did not finish does not replace the results of an earlier run.

        Args:
            folder: The output directory.
            force: Whether to overwrite files that were edited, or that hdcgen did not write.

        Raises:
            InputError: Such a file would be overwritten and `force` is not set.
        """
        failed_parts = {failure.partition(":")[0] for failure in self.failures}
        for name, items in self.parts.items():
            manifest = describe_part_output(name).manifest
            if name in failed_parts and Path(folder, manifest).exists():
                _log.info("Kept the earlier results of %s in %s", name, folder)
                continue
            part = Report({name: items})
            links = "".join(f"\n![{plot.title}]({plot.file})\n" for plot in part.plots)
            files = {plot.file: plot.render_png() for plot in part.plots}
            files[f"{name}.md"] = (part.markdown() + links).encode()
            write_output_directory(folder, files, {}, force=force, manifest=manifest)
