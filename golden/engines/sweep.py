"""The designs of the binary-vector engines that a sweep tries by default."""

from ..data_profile import DataProfile, Grid

_FOLDED_WIDTHS = {"width": [16, 64]}


def list_sparse_grids(profile: DataProfile) -> list[Grid]:
    """Return the `sparse` grids for data with `profile`."""
    grid = {"dim": [2048, 8192], "density": [None, 0.3], **_FOLDED_WIDTHS}
    return [{"preset": "sparse", **grid}] if profile.kind == "text" else []


def list_dense_grids(profile: DataProfile) -> list[Grid]:
    """Return the `dense` grids for data with `profile`."""
    grid = {"ngram": profile.ngram_lengths, "dim": [512, 2048, 8192], **_FOLDED_WIDTHS}
    return [{"preset": "dense", **grid}] if profile.kind == "text" else []


def list_dense_features_grids(profile: DataProfile) -> list[Grid]:
    """Return the `dense-features` grids for data with `profile`."""
    grid = {"dim": [256, 512, 1024, 2048, 4096], "levels": [8, 32], **_FOLDED_WIDTHS}
    return [{"preset": "dense-features", **grid}] if profile.kind == "features" else []


def list_segmented_grids(profile: DataProfile) -> list[Grid]:
    """Return the `segmented` grids for data with `profile`."""
    grid = {"ngram": profile.ngram_lengths, "dim": [2000, 8000], "width": [20, 80]}
    return [{"preset": "segmented", **grid}] if profile.kind == "text" else []
