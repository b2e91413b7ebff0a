"""Blocks of the GHRR accelerator.

A word is the matrices that a block processes in one cycle, and a tile is a fixed number of
consecutive words. A job processes the vectors one tile at a time. While the search multiplies one
tile of the queries by the same tile of every candidate, the encoder produces the next tile. The
chip therefore never stores a whole vector: only two tiles of each query, and a running sum for each
pair of query and candidate.
"""
