"""Private: every use of PSyclone's trees, configuration, private attributes and stack frames.

tests/translation/test_psyclone_api.py checks each thing that we rely on and PSyclone does not
promise. When you come to rely on another, add it there.
"""
