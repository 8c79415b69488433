"""Translates host statements that sweep over fields, and finds the reductions in any kernel."""
