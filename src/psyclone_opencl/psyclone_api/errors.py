"""Reports our errors as PSyclone's command expects them from a script."""

from collections.abc import Iterator
from contextlib import contextmanager

from psyclone.errors import GenerationError
from psyclone.psyir.transformations import TransformationError

from psyclone_opencl.errors import Error


@contextmanager
def as_generation_errors() -> Iterator[None]:
    """PSyclone prints a GenerationError without a traceback, and exits with status 1."""
    try:
        yield
    except Error as error:
        raise GenerationError(f"\n{error}") from error
    except TransformationError as error:
        if not isinstance(error.__cause__, Error):
            raise
        raise GenerationError(f"\n{error.__cause__}") from error.__cause__
