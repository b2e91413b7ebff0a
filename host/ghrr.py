"""The GHRR accelerator's driver. It lays out memory and starts jobs, and encodes nothing."""

import enum
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from ..core.errors import CheckError
from ..golden.answers import Answers
from ..golden.ghrr.model import GhrrModel, add_input_flags
from ..golden.ghrr.queries import ADJOINT_FLAG, Query
from ..golden.ghrr.schema import UNKNOWN_ITEM
from .checksum import compute_checksum, get_checksum_constants
from .datasheet import format_code_list
from .driver import Constants, Driver, get_flag_constants
from .feature_inputs import get_fill_constants
from .ghrr_layout import Layout
from .ghrr_registers import CODE_DESCRIPTIONS, COUNTERS, Command, Status, create_register_map
from .ghrr_storage import count_buffer_bits
from .registers import RegisterMap
from .transport import JobTransport

_ALIGNMENT = 128  # the widest bus word
_JOB_OVERHEAD_CYCLES = 250
_RESULT_DTYPE = np.dtype([("best", "<u2"), ("flags", "<u2"), ("score", "<i4")])


def get_buffer_sizes(model: GhrrModel) -> dict[str, int]:
    """Return the maximum size of each buffer, in bytes."""
    config, layout = model.config, Layout(model.config, model.capacity)
    slot_count = layout.count_groups(len(model.labels)) * config.parallel
    return {
        "inputs": 2 * layout.max_input_entries,
        "results": _RESULT_DTYPE.itemsize * config.batch,
        "scores": 4 * slot_count * config.batch,
        "codebook": slot_count * config.word_count * layout.class_bytes,
        "items": len(model.items) * layout.item_size,
    }


def allocate_buffers(model: GhrrModel, base: int = 0, gap: int = 0) -> dict[str, range]:
    """Return the aligned address range of each buffer from `base`, at least `gap` bytes apart."""
    buffers = {}
    for name, size in get_buffer_sizes(model).items():
        base += gap + -(base + gap) % _ALIGNMENT
        buffers[name] = range(base, base + size)
        base += size
    return buffers


def _get_code_constants(codes: type[enum.IntEnum]) -> dict[str, tuple[str, int]]:
    values = {f"{codes.__name__}_{code.name}".lower(): code.value for code in codes}
    return {name: (f"{CODE_DESCRIPTIONS[name]}.", value) for name, value in values.items()}


def _get_feature_constants(model: GhrrModel) -> Constants:
    if not model.schema.recipe.features:
        return {}
    constants: Constants = {
        key: (f"The features' {key}.", list(map(float, model.fitted_parameters[key])))
        for key in ("centres", "scales")
        if key in model.fitted_parameters
    }
    if any(knots := model.fitted_parameters.get("knots", ())):
        offsets = list(itertools.accumulate(map(len, knots), initial=0))
        values = list(map(float, itertools.chain(*knots)))
        constants["knots"] = ("The knots of all skewed features, one after another.", values)
        constants["knot_offsets"] = ("Where each feature's knots start, then their count.", offsets)
    return constants | get_fill_constants(model.input_schema)


class JobError(CheckError):
    """A job ended with a status other than OK."""

    def __init__(self, status: int) -> None:
        self.status = status
        names = {code.value: f"status_{code.name.lower()}" for code in Status}
        meaning = CODE_DESCRIPTIONS.get(names.get(status, ""), "The code is undefined")
        super().__init__(f"the job ended with status {status}: {meaning[0].lower()}{meaning[1:]}")


class GhrrDriver(Driver):
    """Stores the model's tables in memory, and runs jobs.

    Args:
        model: The model that the core was generated from.
        transport: Access to the core's registers and memory.
        base: The lowest address to use.
        gap: The minimum number of unused bytes between buffers.
        is_preloaded: Whether the memory already holds the tables.
    """

    interface = "job"
    model: GhrrModel  # pyright: ignore[reportIncompatibleVariableOverride]
    transport: JobTransport  # pyright: ignore[reportIncompatibleVariableOverride]
    datasheet_template = "ghrr.md.jinja"
    memory_latency = 200
    """The maximum memory latency in cycles that the timeout of a job allows for."""

    def __init__(
        self,
        model: GhrrModel,
        transport: JobTransport,
        *,
        base: int = 0,
        gap: int = 0,
        is_preloaded: bool = False,
    ) -> None:
        super().__init__(model, transport)
        self.layout = Layout(model.config, model.capacity)
        self.counters: Counter[str] = Counter()
        """The sum of each cycle counter over all jobs."""
        self._last_cycle_limit = 0
        self.buffers = allocate_buffers(model, base, gap)
        """The address range of each buffer."""
        if not is_preloaded:
            self.load_model(model)

    @classmethod
    def attach(cls, model: Any, transport: Any) -> Self:
        return cls(model, transport, is_preloaded=True)

    @classmethod
    def list_memory_contents(cls, model: GhrrModel) -> list[tuple[int, bytes]]:
        buffers = allocate_buffers(model)
        return [
            (buffers[name].start, image) for name, image in cls.get_memory_images(model).items()
        ]

    @classmethod
    def create_register_map(cls, model: GhrrModel) -> RegisterMap:
        return create_register_map(model)

    @classmethod
    def get_header_constants(cls, model: GhrrModel) -> Constants:
        config, layout = model.config, Layout(model.config, model.capacity)
        images = cls.get_memory_images(model)
        checksum = compute_checksum(
            np.frombuffer(image, "<u4").tolist() for image in images.values()
        )
        return {
            **_get_feature_constants(model),
            **_get_code_constants(Command),
            **_get_code_constants(Status),
            **get_flag_constants(cls.get_flags(model)),
            **get_checksum_constants(checksum),
            **{
                f"{key}_bytes": (f"Size of the {key} file.", len(data))
                for key, data in images.items()
            },
            "token_adjoint": ("Add this to an item's number to unbind the item.", ADJOINT_FLAG),
            "vector_words": ("Bus words in a class's vector.", config.word_count),
            "item_words": ("Bus words in an item's vector.", layout.encoding.config.word_count),
            "item_word_bytes": ("Bytes in a word of the inputs channel.", layout.item_bytes),
            "class_word_bytes": ("Bytes in a word of the codebook channel.", layout.class_bytes),
            "parallel": ("Classes interleaved in one group of the codebook.", config.parallel),
            "first_name": (
                "The item of the first name.",
                len(model.items) - len(model.schema.names),
            ),
            "names": ("The symbols or features, in the order of their items.", model.schema.names),
            "labels": ("Each class's label, in UTF-8.", list(model.labels)),
        }

    @classmethod
    def get_datasheet_context(cls, model: GhrrModel) -> dict[str, object]:
        return super().get_datasheet_context(model) | {
            "layout": Layout(model.config, model.capacity),
            "sizes": get_buffer_sizes(model),
            "command_list": format_code_list(_get_code_constants(Command)),
            "status_list": format_code_list(_get_code_constants(Status)),
            "flag_list": format_code_list(get_flag_constants(cls.get_flags(model))),
            "has_knots": any(model.fitted_parameters.get("knots", ())),
            "unknown_item": UNKNOWN_ITEM,
        }

    @classmethod
    def count_on_chip_bits(cls, model: GhrrModel) -> int:
        return count_buffer_bits(model)

    @staticmethod
    def count_external_bits(model: GhrrModel) -> int:
        sizes = get_buffer_sizes(model)
        return 8 * (sizes["items"] + sizes["codebook"])

    @staticmethod
    def estimate_latency(model: GhrrModel, length: int) -> int:
        config, recipe = model.config, model.schema.recipe
        layout, size = Layout(config, model.capacity), recipe.window or length
        term_count = max(0, length - size) // max(1, recipe.stride) + 1
        factor_count = length + 1 if recipe.features else term_count * size ** (1 + recipe.wildcard)
        slot_count = layout.count_groups(len(model.labels)) * config.parallel
        # A tile is searched while the next is encoded.
        shorter_stage, longer_stage = sorted(
            (factor_count * config.encoder_config.word_count, slot_count * config.word_count)
        )
        return (
            longer_stage
            + shorter_stage // layout.tile_count
            + 20 * slot_count
            + _JOB_OVERHEAD_CYCLES
        )

    @staticmethod
    def get_fixed_length(model: GhrrModel) -> int | None:
        return len(model.schema.names) if model.schema.recipe.features else None

    @staticmethod
    def get_memory_images(model: GhrrModel) -> dict[str, bytes]:
        layout = Layout(model.config, model.capacity)
        return {
            "items": layout.pack_item_table(model.items),
            "codebook": layout.pack_codebook(model.classes),
        }

    def load_model(self, model: GhrrModel) -> None:
        """Store the tables of `model`, which must fit the same core and buffers."""
        for name, image in self.get_memory_images(model).items():
            if len(image) > len(self.buffers[name]):
                raise ValueError(f"the model's {name} are larger than this driver's buffer")
            self.transport.store(self.buffers[name].start, image)
        self.model = model

    def read_classes(self) -> np.ndarray:
        """Return the class vectors in memory, including any updates."""
        codebook = self.buffers["codebook"]
        content = self.transport.load(codebook.start, len(codebook))
        return self.layout.unpack_codebook(content, len(self.model.labels))

    def run(self, command: int, batch: Sequence[Query], **changes: int) -> None:
        """Run one job on `batch`, and wait for it to end.

        Args:
            command: A `Command`.
            batch: Prepared samples, which must fit one job.
            **changes: Register values that replace those of the model.

        Raises:
            JobError: The job ended with a status other than OK.
        """
        model, recipe, inputs = self.model, self.model.schema.recipe, self.layout.pack_inputs(batch)
        if len(inputs) > len(self.buffers["inputs"]):
            raise ValueError(
                f"a job holds {self.layout.max_input_entries} entries; `classify` splits batches"
            )
        job = {f"{name}_address": buffer.start for name, buffer in self.buffers.items()}
        job |= {"inputs_length": len(inputs) // 2, "queries": len(batch), "shift": model.shift}
        job |= {"item_count": len(model.items), "candidates": len(model.labels), "all_scores": 1}
        job |= vars(recipe) | {"interrupt_enable": 1} | changes
        cycle_limit = self._compute_cycle_limit(batch, job)
        if self.read("busy"):  # an abandoned job, which may still be reading the inputs buffer
            self.transport.wait_for_interrupt(max(cycle_limit, self._last_cycle_limit))
        self._last_cycle_limit = cycle_limit
        self.transport.store(self.buffers["inputs"].start, inputs)
        for name, value in job.items():
            self.write(name, int(value))
        self.write("command", command)
        self.transport.wait_for_interrupt(cycle_limit)
        status = self.read("status")
        self.counters.update({name: self.read(name) for name in COUNTERS})
        self.write("interrupt", 0)
        if status != Status.OK:
            raise JobError(status)

    def search(self, batch: Sequence[Query], *, all_scores: int = 1, **changes: int) -> Answers:
        """Return the answers of one search job, with every score if `all_scores` is set."""
        self.run(Command.SEARCH, batch, all_scores=all_scores, **changes)
        content = self.transport.load(
            self.buffers["results"].start, _RESULT_DTYPE.itemsize * len(batch)
        )
        results = np.frombuffer(content, _RESULT_DTYPE)
        candidates = changes.get("candidates", len(self.model.labels)) * all_scores
        size = 4 * len(batch) * self.layout.count_groups(candidates) * self.model.config.parallel
        content = self.transport.load(self.buffers["scores"].start, size)
        fields = (results[name].astype(np.int64) for name in ("best", "score", "flags"))
        return Answers(*fields, self.layout.unpack_scores(content, len(batch), candidates))  # pyright: ignore[reportCallIssue]

    def classify(self, samples: Sequence[Query], /, *, all_scores: bool = True) -> Answers:
        if not samples:
            return self.model.classify([])
        parts = [self.search(batch, all_scores=all_scores) for batch in self.split_jobs(samples)]
        return add_input_flags(Answers.join(parts), samples)

    def update(self, index: int, query: Query, sign: int, shift: int | None = None) -> None:
        """Add `query`'s encoding to class `index` in memory, or with `sign` -1 subtract it."""
        if not 0 <= index < len(self.model.labels) or sign not in (1, -1):
            raise ValueError(f"an update needs a class and a sign of 1 or -1, got {index}, {sign}")
        self.run(
            Command.ADD if sign == 1 else Command.SUBTRACT,
            [query],
            codebook_address=self.buffers["codebook"].start + self.layout.get_class_offset(index),
            shift=self.model.shift if shift is None else shift,
        )

    @property
    def periods(self) -> float:
        """The number of tiles in a job, which is how often its activity repeats."""
        return self.model.config.word_count / self.layout.tile

    def split_jobs(self, samples: Sequence[Query]) -> Iterator[list[Query]]:
        """Yield `samples` in batches that each fit one job."""
        batch: list[Query] = []
        for query in samples:
            entry_count = sum(len(other) + 1 for other in (*batch, query))
            if batch and (
                len(batch) == self.model.config.batch or entry_count > self.layout.max_input_entries
            ):
                yield batch
                batch = []
            batch.append(query)
        yield batch

    def _compute_cycle_limit(self, batch: Sequence[Query], job: Mapping[str, int]) -> int:
        """Return an upper bound on the cycles that a working core needs for `job`."""
        config, layout = self.model.config, self.layout
        uses_per_token = 1 if job["features"] else job["window"] or 1
        factor_count = sum(
            len(query) * uses_per_token * ((job["window"] or len(query)) if job["wildcard"] else 1)
            + 1
            for query in batch
        )
        slot_count = layout.count_groups(len(self.model.labels)) * config.parallel
        step_count = config.word_count * (
            factor_count * config.encoder_words_per_word + slot_count * len(batch)
        ) + layout.tile_count * (8 * factor_count + 60 * slot_count)
        return 5000 + step_count * (
            2 + 2 * self.memory_latency // min(config.prefetch, 3 * layout.tile)
        )
