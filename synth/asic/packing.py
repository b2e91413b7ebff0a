"""Packing macros against the edges of the core, each near its position from global placement."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_TOLERANCE = 1e-6


def _list_candidate_positions(occupied_boxes: Floats, size: Floats, side: float) -> Floats:
    """Return the lower left positions in a core corner, or aligned beside an occupied box."""
    max_position = side - size
    candidates = [np.array([[0, 0], [max_position[0], 0], [0, max_position[1]], max_position])]
    lower_left, upper_right = occupied_boxes[:, :2], occupied_boxes[:, 2:]
    adjacent, aligned = (upper_right, lower_left - size), (lower_left, upper_right - size)
    for x_options, y_options in ((adjacent, aligned), (aligned, adjacent)):
        candidates += [np.stack([x[:, 0], y[:, 1]], axis=1) for x in x_options for y in y_options]
    return np.concatenate(candidates)


def pack_boxes(target_centres: Floats, sizes: Floats, side: float) -> Floats | None:
    """Pack boxes into a square. Boxes abut, so that the remaining area is contiguous.

    Args:
        target_centres: The preferred x and y of each box's centre.
        sizes: The width and height of each box.
        side: The side length of the square.

    Returns:
        The lower left corner of each box, or `None` if the boxes do not fit.
    """
    positions = np.empty_like(target_centres)
    occupied_boxes = np.empty((0, 4))
    centre_distances = np.abs(target_centres - side / 2).sum(axis=1)
    for box_index in np.lexsort((-centre_distances, -sizes.prod(axis=1))):
        size = sizes[box_index]
        lower_left = _list_candidate_positions(occupied_boxes, size, side)
        upper_right = lower_left + size
        is_inside = ((lower_left > -_TOLERANCE) & (upper_right < side + _TOLERANCE)).all(axis=1)
        is_separated = (upper_right[:, None] < occupied_boxes[:, :2] + _TOLERANCE) | (
            lower_left[:, None] > occupied_boxes[:, 2:] - _TOLERANCE
        )
        lower_left = lower_left[is_inside & np.all(is_separated.any(axis=2), axis=1)]
        if not len(lower_left):
            return None
        # Prefer positions near an edge, which leave the centre of the core to the standard cells.
        edge_distances = np.minimum(lower_left, side - size - lower_left).min(axis=1)
        cost = (
            np.abs(lower_left + size / 2 - target_centres[box_index]).sum(axis=1)
            + 2 * edge_distances
        )
        positions[box_index] = lower_left[cost.argmin()]
        occupied_boxes = np.vstack(
            [occupied_boxes, [*positions[box_index], *(positions[box_index] + size)]]
        )
    return positions
