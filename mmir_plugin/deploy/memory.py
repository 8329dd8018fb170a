"""Gives the runtimes one way to say that memory ran out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Only their words tell these from the libraries' other errors.
_EXHAUSTED = re.compile(
    r"(out of|not enough) memory|(can't|failed to) allocate|bad.alloc", re.IGNORECASE
)


@contextmanager
def raising_memory_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _EXHAUSTED.search(str(error)):
            raise MemoryError(str(error)) from error
        raise
