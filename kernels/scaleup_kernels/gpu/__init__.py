"""The passes on a GPU: a Triton kernel, and a portable path for wherever that cannot run."""
