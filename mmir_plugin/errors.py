"""The one exception that means "the input is wrong", as opposed to "the program is"."""

from collections.abc import Iterable


class InputError(ValueError):
    """A user's mistake. The message names the cause and the fix; commands print it bare."""


def listing(items: Iterable[object], limit: int = 20) -> str:
    """One indented line per item, cut short after `limit`."""
    lines = [f"\n  {item}" for item in items]
    more = f"\n  ... and {len(lines) - limit} more" if len(lines) > limit else ""
    return "".join(lines[:limit]) + more
