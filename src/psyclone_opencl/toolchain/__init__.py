"""Private: generating, compiling and running whole programs."""
