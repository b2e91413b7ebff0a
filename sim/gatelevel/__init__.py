"""Simulation of a standard-cell netlist, to check its results and record switching activity."""
