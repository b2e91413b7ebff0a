"""Models from vectors that were trained elsewhere, as arrays or tensors. See docs/vectors.md.

Class `i` is row `i` of `classes`. Its label is `labels[i]`, or by default the number.
"""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ..core.errors import InputError
from ..datasets.input_schema import InputSchema, normalize_column_name
from ..datasets.labels import clean_label
from .config import Config
from .encoders.levels import Quantiser
from .engines.dense import DenseConfig, DenseModel
from .engines.dense_features import RecordConfig, RecordModel
from .ghrr import algebra
from .ghrr.config import GhrrConfig
from .ghrr.model import GhrrModel
from .ghrr.schema import FIRST_SYMBOL, check_table_size
from .ghrr.sequences import TextSchema
from .ghrr.training import FloatModel, fit_schema, normalise_rows
from .tensors import check_same_shape, convert_array, convert_binary_tables

_UNITARY_TOLERANCE = 0.01
_PROBE_COUNT, _PROBE_LENGTH = 8, 256  # samples, and symbols of each
_SIGNIFICANT_DEVIATIONS = 3

_log = logging.getLogger(__name__)


def _list_names(values: Iterable[Any] | None, count: int, parameter: str, table: str) -> list[str]:
    values = range(count) if values is None else getattr(values, "tolist", lambda: values)()
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{parameter} must be a list with an entry for each row of {table}")
    if len(names := [clean_label(str(name), parameter) for name in values]) != count:
        raise InputError(
            f"there are {len(names)} {parameter} for {count} rows of {table}; match them"
        )
    return names


def _create_config(
    config_class: type[Config], settings: Mapping[str, object], **fixed: object
) -> Any:
    if conflicts := sorted(settings.keys() & fixed.keys()):
        raise InputError(f"{conflicts[0]} follows from the vectors; leave it out")
    return config_class().apply_changes({**settings, **fixed})


def _check_alphabet(symbols: int, items: np.ndarray) -> None:
    if len(items) != symbols:
        raise InputError(
            f"items has {len(items)} rows and the alphabet {symbols} symbols; list a symbol for "
            "each row, in order, and drop any padding row"
        )


def _warn_of_ties(ties: str) -> None:
    _log.warning("A tied majority gives 0, where torchhd's BSC draws a random bit. %s", ties)


def dense(
    items: Any,
    classes: Any,
    *,
    alphabet: str,
    ngram: int = 3,
    labels: Iterable[Any] | None = None,
    rotated_most: Literal["oldest", "newest"] = "oldest",
    **settings: object,
) -> DenseModel:
    """Return the model whose query is `torchhd.normalize(torchhd.ngrams(items[symbols], ngram))`.

    Vectors are all ±1, with a tied sum giving -1, or all 0 and 1, with a tie giving 0.

    Args:
        items: One vector for each symbol of `alphabet`.
        classes: One vector for each class.
        alphabet: The `alphabet` setting.
        ngram: The number of symbols in an n-gram.
        rotated_most: The symbol of an n-gram that is rotated by n - 1: the oldest, as in torchhd,
            or the newest, as in the `dense` preset.
        labels: The label of each class. By default it is the class's index.
        **settings: Further settings of the engine, such as `width`.

    Raises:
        InputError: The vectors have a shape or values that the hardware cannot represent.
    """
    if rotated_most not in ("oldest", "newest"):
        raise InputError(f"rotated_most must be oldest or newest, got {rotated_most!r}")
    (items, classes), signed = convert_binary_tables(items=items, classes=classes)
    settings |= {"alphabet": alphabet, "ngram": ngram}
    config = _create_config(DenseConfig, settings, dim=items.shape[1], item_density=0.5)
    _check_alphabet(len(config.symbols), items)
    if (
        rotated_most == "oldest"
    ):  # with the bits reversed, rolling by n - 1 - k is rolling by k - (n - 1)
        items, classes = items[:, ::-1], np.roll(classes[:, ::-1], config.ngram - 1, axis=1)
    if signed:
        # A tie gives 0 here and must mean -1, so an n-gram's bits must be true for +1. The n
        # rotations of this mask XOR to all ones, which inverts every n-gram.
        period = config.ngram & -config.ngram
        if config.dim % period:
            raise InputError(
                f"with ±1 vectors and ngram {config.ngram}, ties carry over only if dim is a "
                f"multiple of {period}, got {config.dim}; train with another dim or an odd ngram"
            )
        items, classes = items ^ (np.arange(config.dim) % period == 0), ~classes
    else:
        _warn_of_ties("A text with an even number of n-grams has ties")
    return DenseModel(
        config, tuple(_list_names(labels, len(classes), "labels", "classes")), items, classes
    )


def _broadcast_to_features(value: Any, name: str, features: int) -> np.ndarray:
    if value is None:
        raise InputError(f"give {name}, or edges, or a torchhd Level embedding as levels")
    values = convert_array(value if np.ndim(value) else [value], name, "features")
    if len(values) not in (1, features) or values.dtype.kind == "c":
        raise InputError(f"{name} must be a real number, or {features} of them")
    return np.broadcast_to(values.astype(np.float64), features)


def _create_quantiser(low: Any, high: Any, edges: Any, *, features: int, levels: int) -> Quantiser:
    if edges is None:
        low, high = (
            _broadcast_to_features(low, "low", features),
            _broadcast_to_features(high, "high", features),
        )
        return Quantiser.from_linear_range(low, high, levels)
    table = np.atleast_2d(convert_array(edges, "edges", "levels - 1", "features, levels - 1"))
    if table.shape not in ((1, levels - 1), (features, levels - 1)) or table.dtype.kind == "c":
        raise InputError(
            f"edges must have {levels - 1} real numbers, or a row of them for each of {features} "
            f"features, got {list(table.shape)}"
        )
    table = np.broadcast_to(table.astype(np.float64), (features, levels - 1)).copy()
    return Quantiser(table, np.zeros((features, 2)))


def dense_features(
    ids: Any,
    levels: Any,
    classes: Any,
    *,
    low: Any = None,
    high: Any = None,
    edges: Any = None,
    features: Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    **settings: object,
) -> RecordModel:
    """Return the model whose query is `torchhd.normalize(torchhd.hash_table(ids, levels(row)))`.

    Vectors and ties are as for `dense`.

    Args:
        ids: One vector for each feature.
        levels: One vector for each level.
        classes: One vector for each class.
        low: The value of the first level, as in a torchhd `Level`. It defaults to that of `levels`.
        high: The value of the last level, likewise.
        edges: Thresholds, in place of `low` and `high`. A level is the number that a value exceeds.
        features: The column name of each feature. Without them, columns go by position.
        labels: The label of each class. By default it is the class's index.
        **settings: Further settings of the engine, such as `width`.

    Raises:
        InputError: The vectors have a shape or values that the hardware cannot represent.
    """
    if edges is not None and (low is not None or high is not None):
        raise InputError("give either low and high or edges, not both")
    low = getattr(levels, "low", None) if low is None else low
    high = getattr(levels, "high", None) if high is None else high
    (ids, levels, classes), signed = convert_binary_tables(ids=ids, levels=levels, classes=classes)
    sizes = {"features": len(ids), "levels": len(levels)}
    config = _create_config(RecordConfig, settings, dim=ids.shape[1], epochs=0, **sizes)
    quantiser = _create_quantiser(low, high, edges, **sizes)
    if signed:  # so that a tie, which gives 0, means -1
        ids, classes = ~ids, ~classes
    elif len(ids) % 2 == 0:
        _warn_of_ties("An even number of features has ties")
    schema = InputSchema.from_names(
        [*map(normalize_column_name, _list_names(features, len(ids), "features", "ids"))]
    )
    names = tuple(_list_names(labels, len(classes), "labels", "classes"))
    return RecordModel(config, names, levels, classes, ids, quantiser, input_schema=schema)


def _convert_matrices(value: Any, name: str) -> np.ndarray:
    array = convert_array(value, name, "vectors, dim", "vectors, dim, order, order")
    if array.dtype.kind != "c":
        raise InputError(f"{name} must be complex; for phases give np.exp(1j * phases)")
    if array.ndim == 4 and array.shape[2] != array.shape[3]:
        raise InputError(f"{name} must hold square matrices, got {list(array.shape)}")
    return array if array.ndim == 4 else array[..., None, None]


def _check_unpermuted(model: FloatModel, items: np.ndarray, samples: Sequence[str]) -> None:
    """Refuse classes that fit the n-grams of `torchhd.ngrams` better than they fit ours."""
    config, classes, similarities = model.schema.config, normalise_rows(model.classes), []
    n, noise_deviation = config.ngram, config.value_count**-0.5
    for sample in samples[:: -(-len(samples) // _PROBE_COUNT)]:
        tokens = model.schema.prepare(sample).tokens[:_PROBE_LENGTH]
        symbols = items[tokens[tokens >= FIRST_SYMBOL] - FIRST_SYMBOL, :, 0, 0]
        if (count := len(symbols) - n + 1) > 0:
            sums = [
                np.prod([np.roll(symbols[k:][:count], step * (n - 1 - k), 1) for k in range(n)], 0)
                for step in (0, 1)
            ]
            flat = algebra.flatten(np.sum(sums, axis=1)[..., None, None])
            similarities.append((normalise_rows(flat) @ classes.T).max(axis=1))
    unpermuted, permuted = np.mean(similarities or [(0, 0)], axis=0)
    if permuted > unpermuted + _SIGNIFICANT_DEVIATIONS * noise_deviation:
        raise InputError(
            "these classes were trained with torchhd.ngrams, which permutes, and this engine "
            "does not; bind each n-gram with torchhd.multibind, or use MAP and vectors.dense"
        )


def ghrr(
    items: Any,
    classes: Any,
    *,
    alphabet: str,
    samples: Iterable[str],
    ngram: int = 3,
    labels: Iterable[Any] | None = None,
    **settings: object,
) -> GhrrModel:
    """Return the model that searches `classes` by cosine for the sum of its n-grams' products.

    Vectors are complex: `dim` values for FHRR, or `dim` square matrices for GHRR. They are rounded
    to `encode_bits` and `search_bits`.

    Args:
        items: One unitary vector for each symbol of `alphabet`.
        classes: One vector for each class.
        alphabet: The `alphabet` setting.
        samples: A few typical texts, which set the scale of queries.
        ngram: The number of symbols in an n-gram.
        labels: The label of each class. By default it is the class's index.
        **settings: Further settings of the engine, such as `width`.

    Raises:
        InputError: The vectors have a shape or values that the hardware cannot represent.
    """
    arrays = {
        "items": _convert_matrices(items, "items"),
        "classes": _convert_matrices(classes, "classes"),
    }
    check_same_shape(arrays)
    (items, classes), (dim, order) = arrays.values(), arrays["items"].shape[1:3]
    settings |= {"alphabet": alphabet, "ngram": ngram}
    config = _create_config(GhrrConfig, settings, task="text", dim=dim, order=order, epochs=0)
    _check_alphabet(len(TextSchema(config, {}).names), items)
    check_table_size("classes", len(classes), config)
    for row, item in enumerate(items):
        if np.abs(item @ algebra.adjoint(item) - np.eye(order)).max() > _UNITARY_TOLERANCE:
            raise InputError(
                f"row {row} of items is not unitary, so its products would not fit; give values "
                "of magnitude 1, as torchhd.normalize does, or unitary matrices"
            )
    peaks = np.abs(classes).max(axis=(1, 2, 3), keepdims=True)
    if not peaks.all():
        raise InputError(f"row {peaks.argmin()} of classes is zero; train it, or leave it out")
    if isinstance(samples, str) or not isinstance(samples, Iterable):
        raise InputError("samples must be a list of a few typical texts")
    examples = [("", sample) for sample in samples]
    schema, _ = fit_schema(examples, config)
    if all(len(schema.prepare(sample)) < config.ngram for _, sample in examples):
        raise InputError(f"no sample has {config.ngram} symbols; give a few typical texts")

    table = np.pad(algebra.flatten(items), ((FIRST_SYMBOL, 0), (0, 0)))
    names = tuple(_list_names(labels, len(classes), "labels", "classes"))
    model = FloatModel(schema, names, table, algebra.flatten(classes / peaks))
    if order == 1:
        _check_unpermuted(model, items, [sample for _, sample in examples])
    rounded = GhrrModel.from_float_model(model, examples)
    # Half of any bits beyond 8 are kept as room for queries that outgrow the samples.
    return dataclasses.replace(rounded, shift=rounded.shift + max(0, config.search_bits - 8) // 2)
