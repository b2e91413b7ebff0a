"""hdcgen: a hardware generator and verification framework for hyperdimensional computing."""

__version__ = "0.1.0"
