"""Private: footprints, dependences and costs of kernel calls."""
