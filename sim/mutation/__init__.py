"""Mutation testing of the benches."""
