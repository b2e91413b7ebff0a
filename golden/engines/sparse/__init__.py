"""The sparse n-gram engine: signature shifts, thresholded bundling and an AND search."""
