"""The training entry points, and the algorithms that several engines use."""
