"""Private: footprints, dependences and host accesses."""
