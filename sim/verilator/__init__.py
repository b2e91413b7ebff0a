"""Cores and boards compiled by Verilator, with their C++ harnesses."""
