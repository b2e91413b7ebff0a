"""Locating, installing and running external programs, and caching their outputs."""
