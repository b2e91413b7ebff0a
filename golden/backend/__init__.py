"""The back ends of the binary-vector engines: bundling, thresholding and search.

A back end is given an encoder, and does not depend on what the encoder's terms are. There are
three, which differ in how counts become a query: `majority`, `segments` and `thinning`.
"""
