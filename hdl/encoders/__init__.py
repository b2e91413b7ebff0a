"""The front ends: the hardware of each encoder, as a value that a top level is given."""
