"""The passes on a GPU: Triton kernels, and a portable path for wherever those cannot run."""
