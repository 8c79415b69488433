"""Private: the one pipeline from source files to generated files.

Every way in says what it knows as `reading.Inputs`, and then runs steps of `pipeline.Pipeline`:

- the command runs them all, through `generation.generate`;
- where PSyclone is in charge, it asks for the algorithm layer and the PSy layer one after the
  other, so `layers` runs the steps in two parts.
"""
