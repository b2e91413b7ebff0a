"""The host's side of an accelerator: register maps, and drivers that work over any transport."""
