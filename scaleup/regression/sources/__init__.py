"""Where rows come from: arrays, frames, memory maps, files and Dask. Each is one reduction over chunks."""
