"""Says what the names in a Fortran program mean, for kernels and host code alike.

    program = Program(sources)
    scope = program.module("ocean_mod").lookup("step").procedure
    type_of(scope, node)  # For instance a real of kind 8 and rank 2.

`program` is the root: it finds modules and external procedures, parsing as few files as it can.
Each scoping unit is a `Scope` (`scopes`), which `specification` fills with the symbols and
derived types of `symbols`. `uses` follows USE statements from one scope to another. `kinds`
holds the rule for a declaration's type and kind, and `types` applies it to symbols and
expressions. `library` lists the modules and procedures that are known without their source.
"""
