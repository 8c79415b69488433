"""Private: the passes, one in each file. `pipeline` lists them in the order in which they run."""
