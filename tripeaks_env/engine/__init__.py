"""The core on arrays: the batch, its kernels, and what a step reports."""
