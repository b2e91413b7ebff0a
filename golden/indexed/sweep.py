"""The designs of the indexed engine that a sweep tries by default."""

from ..data_profile import DataProfile, Grid

_SMALL_INPUT = {"beat": 1, "lookahead": 0}


def list_grids(profile: DataProfile) -> list[Grid]:
    """Return the grids for data with `profile`."""
    if profile.kind != "text":
        return []
    weight_bits = [1, 2]
    grids: list[Grid] = [
        {"ngram": 3, "rows": [2**k for k in range(6, 13)], "weight_bits": weight_bits},
        {"ngram": [4, (3, 4)], "rows": [4096, 16384], "weight_bits": weight_bits},
    ]
    if profile.long_ngram:
        grids += [
            {"ngram": [1, 2], "rows": [256, 1024], "weight_bits": [2, 3]},  # for aligned samples
            {"ngram": profile.long_ngram, "rows": [256, 1024, 4096], "weight_bits": weight_bits},
        ]
    return [{"preset": "indexed", **grid, **_SMALL_INPUT} for grid in grids]
