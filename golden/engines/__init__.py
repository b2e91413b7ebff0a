"""The binary-vector engines, each an encoder with a back end."""
