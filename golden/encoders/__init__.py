"""Encoders, which turn a sample into the vectors that a back end bundles."""
