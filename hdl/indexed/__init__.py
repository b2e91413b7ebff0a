"""The blocks of the indexed accelerator. `top` connects them in a pipeline."""
