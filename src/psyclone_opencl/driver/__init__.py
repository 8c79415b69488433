"""Private: the one pipeline, which the script, `apply` and the command all call."""
