"""Private: typed kernels and invoke plans, as frozen dataclasses."""
