"""The top-level properties and lemmas of each engine."""
