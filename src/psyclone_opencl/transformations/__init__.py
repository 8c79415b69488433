"""Private: the PSyclone transformations, which the top-level package exports."""
