"""The `mmir` command's entry point.

It stands outside the package so that `mmir_plugin` can see that the command is starting, and
skip the seconds that importing the toolboxes takes. Commands that need them ask for them.
"""


def main(arguments: list[str] | None = None) -> int:
    from mmir_plugin.cli import run

    return run(arguments)
