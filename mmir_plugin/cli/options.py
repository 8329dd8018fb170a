"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

Command = Callable[[argparse.Namespace], dict[str, Any] | None]


def add_command(
    commands: Any, name: str, command: Command, *, json: bool = True
) -> argparse.ArgumentParser:
    """Adds a command, described by its function's docstring."""
    parser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
    parser.set_defaults(command=command)
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON object and no more")
    return parser


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or a shipped config's name")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action=_ConfigOptions,
        default={},
        metavar="KEY=VALUE",
        help="override the config, as in train_cfg.max_epochs=20",
    )


def add_protocol(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--protocol",
        choices=["native", "paper"],
        default="native",
        help="infrared only. native: each frame's own size (default); "
        "paper: 256x256 and the published tables' lower Fa",
    )


def add_overwrite(parser: Any) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the results of other inputs too"
    )


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", metavar="DIR", help="write report.html here, with tables and curves"
    )
    add_overwrite(parser)


class _ConfigOptions(argparse.Action):
    """mmengine's `DictAction`, imported only if the option is used."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        from mmengine import DictAction

        if bare := [value for value in values if "=" not in value]:
            parser.error(f"--cfg-options takes KEY=VALUE pairs, not {bare[0]!r}")
        DictAction(self.option_strings, self.dest)(parser, namespace, values, flag)
