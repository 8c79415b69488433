"""The functions that the package exports, one file each. The command is a thin layer over them.

Each takes a private keyword, `_progress`, through which the command shows its bar.
"""
