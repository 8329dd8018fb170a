"""The `mmir` command's entry point.

It stands outside the package so that `mmir_plugin` can see that the command is starting, and
skip the seconds that importing the toolboxes takes. Commands that need them ask for them.
"""

import sys


def main(arguments: list[str] | None = None) -> int:
    from mmir_plugin.cli import run

    return run(arguments)


# A loader's worker that was spawned, not forked, has run the command's script again as
# `__mp_main__`, and is about to unpickle a toolbox's data set.
if getattr(sys.modules.get("__mp_main__"), "__name__", None) == "__mp_main__":
    import mmir_plugin

    mmir_plugin.register()
