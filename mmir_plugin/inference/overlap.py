"""Lets the stages of a job run at once, each a frame behind the one before."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any


def ahead[Item](items: Iterator[Item]) -> Generator[Item]:
    """The same items, each fetched in a thread while the one before is in use."""
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def in_order(call: Callable, items: Iterable, threads: int) -> Generator[Any]:
    """`map`, with so many calls running at once and as many waiting. One runs in this thread."""
    if threads == 1:
        yield from map(call, items)
        return
    pool = ThreadPoolExecutor(threads, "finder")
    try:
        yield from pool.map(call, items, buffersize=2 * threads - 1)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def behind() -> Iterator[Callable[..., None]]:
    """Yields a function that starts a call in a thread, once the call before has succeeded."""
    running: list[Future] = []

    def finish() -> None:
        if running:
            running.pop().result()

    def start(call: Callable[..., None], *arguments: Any) -> None:
        finish()
        running.append(writer.submit(call, *arguments))

    with ThreadPoolExecutor(1, "writer") as writer:
        yield start
        finish()
