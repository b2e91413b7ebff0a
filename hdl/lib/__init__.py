"""Generic components that belong to no engine."""
