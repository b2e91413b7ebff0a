"""Converting a user's NumPy arrays and PyTorch tensors, without importing PyTorch."""

from typing import Any

import numpy as np

from ..core.errors import InputError
from .backend.bits import Bits


def _unwrap_tensor(value: Any) -> Any:
    """Return the array of a tensor, a module with a `weight`, a `Hypervector` or a list of them."""
    if isinstance(value, list | tuple):
        return [_unwrap_tensor(part) for part in value]
    value = getattr(value, "weight", getattr(value, "matrices", value))
    return value.numpy(force=True) if hasattr(value, "detach") else value


def convert_array(value: Any, name: str, *shapes: str) -> np.ndarray:
    """Return `value` as an array of finite numbers, with the axes of one of `shapes`."""
    try:
        array = np.asarray(_unwrap_tensor(value))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{name} is not an array that NumPy can hold ({error}); give rows of one length, "
            "and convert a tensor with .float()"
        ) from None
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} must be an array or a tensor of numbers, got {value!r:.40}")
    if not array.size or all(array.ndim != shape.count(",") + 1 for shape in shapes):
        expected_shapes = " or ".join(f"[{shape}]" for shape in shapes)
        raise InputError(f"{name} must be shaped {expected_shapes}, got {list(array.shape)}")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"row {row} of {name} holds NaN or infinity; fix it")
    return array


def check_same_shape(arrays: dict[str, np.ndarray]) -> None:
    """Raise an `InputError` if the vectors of `arrays` differ in shape."""
    if len({array.shape[1:] for array in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} is {list(array.shape)}" for name, array in arrays.items())
        raise InputError(f"every vector must have one size, with a row for each, but {shapes}")


def convert_binary_tables(**tables: Any) -> tuple[list[Bits], bool]:
    """Return `tables` as booleans that bind by XOR, and whether they were ±1, with -1 as true."""
    arrays = {name: convert_array(table, name, "vectors, dim") for name, table in tables.items()}
    check_same_shape(arrays)
    for name, array in arrays.items():
        if array.dtype.kind == "c":
            raise InputError(f"{name} is complex, and dense vectors are binary; use vectors.ghrr")
        if len(non_binary := array[(array != 0) & (np.abs(array) != 1)]):
            raise InputError(
                f"{name} holds {non_binary[0]:g}, and the hardware stores a bit for each value; "
                "take signs with torchhd.normalize or np.where(x > 0, 1, -1), and test that model"
            )
    signed_names = [name for name, array in arrays.items() if (array < 0).any()]
    names_with_zero = [name for name, array in arrays.items() if not array.all()]
    if signed_names and names_with_zero:
        raise InputError(
            f"{signed_names[0]} holds -1 and {names_with_zero[0]} holds 0; make all ±1, as "
            "torchhd.normalize does and torch.sign does not, with no padding row, or make all 0 "
            "and 1"
        )
    return [array < 0 if signed_names else array != 0 for array in arrays.values()], bool(
        signed_names
    )
