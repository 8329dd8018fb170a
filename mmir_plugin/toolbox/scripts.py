"""Runs one of a toolbox's own scripts with the plugin loaded first."""

import importlib.util
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

import mmir_plugin
from mmir_plugin.errors import InputError, listing
from mmir_plugin.packages import require


def run_script(toolbox: str, script: str, arguments: Sequence[str]) -> None:
    """`script` is a name such as `test.py` among the toolbox's tools, or else a path."""
    require(toolbox)
    path = _find(toolbox, script)
    mmir_plugin.register()
    sys.argv = [str(path), *arguments]
    runpy.run_path(str(path), run_name="__main__")


def _find(toolbox: str, script: str) -> Path:
    spec = importlib.util.find_spec(toolbox)
    assert spec and spec.origin
    package = Path(spec.origin).parent
    # A wheel keeps the tools inside the package; a source checkout, beside it.
    tools = (
        package / ".mim/tools" if (package / ".mim/tools").is_dir() else package.parent / "tools"
    )
    wanted = Path(script.removeprefix("tools/")).with_suffix(".py").parts
    scripts = sorted(tools.rglob("*.py"), key=lambda path: (len(path.parts), path))
    for path in scripts:
        if path.parts[-len(wanted) :] == wanted:
            return path
    if Path(script).is_file():
        return Path(script)
    names = (path.relative_to(tools) for path in scripts)
    raise InputError(f"{toolbox} has no script {script}. It has:{listing(names)}")
