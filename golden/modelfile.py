"""The model file: safetensors, with a JSON description under the metadata key `hdcgen`."""

import dataclasses
import io
import json
from pathlib import Path

import safetensors
import safetensors.numpy

from ..core.errors import InputError
from ..core.files import StrPath, write_atomically
from ..core.outputs import MODEL_FORMAT, check_output_file
from ..core.registry import find_preset_engine, load_engine_part
from ..core.settings import VerbatimText
from ..datasets.input_schema import InputSchema
from ..datasets.labels import MAX_CLASSES
from .model import Model, check_distinct_texts, compute_digest
from .presets import preset

FORMAT_VERSION = 2
MAX_FILE_BYTES = 1 << 31  # the largest tables that training makes are a little over half of it
DEFAULT_CLASS_COUNT = 21
_MALFORMED_FILE_ERRORS = (
    *(safetensors.SafetensorError, ArithmeticError, AttributeError, LookupError),
    *(RecursionError, TypeError, ValueError),
)

BUNDLED_MODELS = {
    path.stem: path for path in sorted(Path(__file__).with_name("models").glob("*.safe*"))
}
"""The models that ship with hdcgen, by name."""


def save_model(model: Model, path: StrPath, *, force: bool = False) -> None:
    """Write a model file. The same model always gives the same bytes.

    Args:
        model: The model to save.
        path: The file to write. It replaces only an empty file or another model file.
        force: Whether to replace a file of any other type.

    Raises:
        InputError: `path` cannot be written, or `model` has flipped bits.
    """
    check_output_file(path, MODEL_FORMAT, force=force)
    if model.fault_free_model:
        raise InputError(
            "a model with flipped bits cannot be saved; save the intact one, and flip them again"
        )
    tables = model.get_tables()
    description = {
        "format": FORMAT_VERSION,
        "engine": model.config.engine,
        "config": model.config.as_dict(),
        "labels": model.labels,
        "input_schema": model.input_schema.as_json(),
    }
    text = json.dumps(description | {"sha256": compute_digest(description, tables)})
    write_atomically(path, io.BytesIO(safetensors.numpy.save(tables, metadata={"hdcgen": text})))


def _read_model_file(path: Path) -> Model:
    with safetensors.safe_open(path, framework="numpy") as file:
        description = json.loads((file.metadata() or {})["hdcgen"])
        if description["format"] > FORMAT_VERSION:
            raise InputError(
                f"it has format {description['format']}, newer than the {FORMAT_VERSION} "
                "that this hdcgen reads; upgrade hdcgen"
            )
        tables = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    if description.pop("sha256") != compute_digest(description, tables):
        raise InputError("it is damaged (wrong checksum); restore it or train again")
    engine = description["engine"]
    config = load_engine_part(engine, "config")()
    if unknown_keys := sorted(description["config"].keys() - config.as_dict().keys()):
        raise InputError(
            f"it has the setting {unknown_keys[0]!r} from a newer release; upgrade hdcgen"
        )
    settings = dict(description["config"])
    if isinstance(alphabet := settings.get("alphabet"), str):
        settings["alphabet"] = VerbatimText(alphabet)  # format 1 allows the symbols a, u, t and o
    config = config.apply_changes(settings)
    labels = tuple(check_distinct_texts(description["labels"], "labels"))
    model = load_engine_part(engine, "model").from_tables(config, labels, tables)
    if description["format"] == 1:
        return model  # its schema is the names of the features, which are in the tables
    schema = InputSchema.from_json(description["input_schema"])
    if schema.input_names != model.input_schema.input_names:
        raise InputError("its input schema does not fit its features; train again")
    return dataclasses.replace(model, input_schema=schema)


def load_model(name: StrPath, /, **hardware: object) -> Model:
    """Load a model file or a bundled model.

    Args:
        name: A path, or the name of a bundled model such as `langid-indexed`.
        **hardware: Settings to change, as for `Model.with_hardware`.

    Raises:
        InputError: The file is absent, damaged, or from a newer release.
    """
    path = Path(name)
    if not path.is_file():
        if str(name) not in BUNDLED_MODELS:
            raise InputError(
                f"{name} is not a model file; make one with `hdcgen train`, "
                f"or use a bundled model: {', '.join(BUNDLED_MODELS)}"
            )
        path = BUNDLED_MODELS[str(name)]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{name} is over {MAX_FILE_BYTES >> 30} GiB, too large to be a model")
    path.open("rb").close()  # safetensors calls an unreadable file missing
    try:
        model = _read_model_file(path)
    except InputError as error:
        raise InputError(f"cannot load {name}: {error}") from None
    except _MALFORMED_FILE_ERRORS:
        raise InputError(
            f"{name} is damaged or not an hdcgen model; restore it or train again"
        ) from None
    return model.with_hardware(**hardware) if hardware else model


def model_or_preset(name: StrPath, /, **changes: object) -> Model:
    """Load a model, or create one with random vectors from a preset or a TOML file.

    Args:
        name: What `load_model` or `preset` takes.
        **changes: Settings to change. A preset takes any setting, and also `classes`, which
            defaults to its `capacity` if it has one and otherwise to 21.

    Raises:
        InputError: `name` is neither a model nor a preset, or a setting is invalid.
    """
    path = Path(name)
    is_model = path.is_file() or str(name) in BUNDLED_MODELS or not find_preset_engine(str(name))
    if path.suffix.lower() != ".toml" and is_model:
        return load_model(name, **changes)
    config = preset(name, **{key: value for key, value in changes.items() if key != "classes"})
    capacity = min(config.as_dict().get("capacity") or DEFAULT_CLASS_COUNT, MAX_CLASSES)
    if not (classes := str(changes.get("classes", capacity))).isdecimal():
        raise InputError(f"classes must be a whole number, got {classes!r}")
    return load_engine_part(config.engine, "model").create_random(config, int(classes))
