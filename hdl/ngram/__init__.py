"""The blocks of the engines that bundle a stream of symbols. `hdl.engines` connects them.

The blocks' documentation uses these terms:

- A *slice* is the `width` bits of a vector that move in one beat. A vector has `slices` of them,
  and a core with more than one is *folded*.
- A *sweep* is one transfer of all the slices of a vector, in order.
- A *lane* scores one class. With fewer `lanes` than classes, a query takes several sweeps.
- A *bit plane* holds one bit of each of several numbers. Plane k holds bit k.
"""
