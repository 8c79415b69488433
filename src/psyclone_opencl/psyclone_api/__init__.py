"""Private: every use of PSyclone's trees, configuration and private attributes."""
