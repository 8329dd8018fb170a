"""The `mmir` command: argument parsing only. Heavy imports wait until a command runs."""

import argparse
import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from mmir_plugin.cli import bench, environment, models, predict, report, runs, score, track
from mmir_plugin.data.files import to_json
from mmir_plugin.errors import InputError


def run(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="mmir", description="Finds very small things: infrared targets and faces."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (runs, predict, track, score, report, models, bench, environment):
        group.add_commands(commands)
    options = parser.parse_args(arguments)
    logging.basicConfig(format="%(levelname)s: %(message)s")

    as_json = getattr(options, "json", False)
    try:
        with _stopping_cleanly(), contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = options.command(options)
        if result and os.environ.get("RANK", "0") == "0":
            print(to_json(result) if as_json else _table(result), flush=True)
    except BrokenPipeError:  # as under `| head`. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        # An error from a loader's worker arrives wrapped in that worker's traceback.
        message = str(error).rpartition(f"{InputError.__name__}: ")[2].strip()
        print(f"mmir: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    return 1 if result and result.get("failed") else 0


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Makes SIGTERM act as Ctrl-C does, which finishes the files that are open."""

    def stop(number: int, frame: Any) -> None:
        raise KeyboardInterrupt(number)

    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop))
        yield


def _table(result: dict[str, Any]) -> str:
    rows = {name: value for name, value in result.items() if _fits_a_cell(value)}
    width = max(map(len, rows)) + 2
    return "\n".join(
        name.ljust(width) + _cell(value).replace("\n", "\n" + " " * width)
        for name, value in rows.items()
    )


def _fits_a_cell(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _cell(value: str | int | float) -> str:
    if isinstance(value, float):
        return "undefined" if value != value else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else value
