"""The `hdcgen` command. Each subcommand is a thin call on the Python API."""
