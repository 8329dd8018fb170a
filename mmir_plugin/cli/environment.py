"""`mmir doctor` and `mmir run`."""

import argparse
from typing import Any

from mmir_plugin.cli.options import add_command


def add_commands(commands: Any) -> None:
    add_command(commands, "doctor", _doctor)

    parser = add_command(commands, "run", _run, json=False)
    parser.add_argument("toolbox", choices=["mmdet", "mmseg"])
    parser.add_argument("script", help="such as test.py or confusion_matrix.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")


def _doctor(options: argparse.Namespace) -> dict[str, Any]:
    """Say what is installed, what works, and how to mend what does not."""
    from mmir_plugin.apis.doctor import diagnose

    report = diagnose()
    outcome = {"failed": not report["healthy"]}
    if options.json:
        return report | outcome
    checks = {
        name: "{status}: {cause}\nFix: {fix}".format(**check) if "fix" in check else "ok"
        for name, check in report["checks"].items()
    }
    return report["installed"] | checks | outcome


def _run(options: argparse.Namespace) -> None:
    """Run one of a toolbox's own scripts, with the plugin loaded first."""
    from mmir_plugin.toolbox.scripts import run_script

    run_script(options.toolbox, options.script, options.arguments)
