"""The indexed engine: a sparse block code whose ones are computed directly, with an early exit."""
