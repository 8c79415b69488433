"""Private: the PSyclone transformation and the steps that it takes."""
