"""Arrays in, sums out: the passes over the data that every fit is computed from."""
