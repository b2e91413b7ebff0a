"""Amaranth components and top levels, and the files generated from them."""

from .emit.core_directory import generate
from .emit.design import Design, build_design

__all__ = ["Design", "build_design", "generate"]
