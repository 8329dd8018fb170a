"""Reading a config, and naming what is wrong with it."""

import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmir_plugin
from mmir_plugin.errors import InputError, listing
from mmir_plugin.nested import sections
from mmir_plugin.packages import require
from mmir_plugin.zoo.tasks import task_of

if TYPE_CHECKING:
    from mmengine import Config

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_SETTING = re.compile(  # the top-level names that a Runner reads
    r"(train|val|test)_(dataloader|cfg|evaluator)|(default|custom)_hooks|tta_(model|pipeline)"
    r"|model|model_wrapper_cfg|optim_wrapper|param_scheduler|auto_scale_lr|work_dir|load_from"
    r"|resume|launcher|env_cfg|log_processor|log_level|visualizer|default_scope|randomness"
    r"|experiment_name|runner_type|sync_bn|find_unused_parameters|compile|data_preprocessor"
    r"|activation_checkpointing|efficient_conv_bn_eval|tuning|size"
)


def load_config(
    path: str | Path, options: Mapping[str, Any] | None = None, data_root: str | Path | None = None
) -> Config:
    """Reads a config file, or a shipped config by a name such as `mdafnet/mdafnet_irstd1k.py`."""
    require("mmengine")
    from mmengine import Config
    from mmengine.registry import init_default_scope

    from mmir_plugin.engine.sizes import follow_size

    mmir_plugin.register()
    if not Path(path).is_file():
        path = mmir_plugin.config_path(str(path).removeprefix("configs/"))
    if "" not in sys.path:
        sys.path.append("")  # so that custom_imports finds a user's module in the current folder
    options = dict(options or {})
    data_root = data_root or options.pop("data_root", None)
    try:
        config = Config.fromfile(str(path))
        _refuse_idle_options(config, options)
        config.merge_from_dict(options)
    except InputError:
        raise
    except Exception as error:  # a config is a program, and can fail in any way
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        summary = str(error).partition("\n")[0]
        raise InputError(f"The config {path} does not load: {summary}{cause}") from error
    if "model" not in config:
        raise InputError(f"{path} defines no model. Give a whole config, not a base.")

    scope = config.setdefault("default_scope", task_of(config.model).toolbox)
    require(scope)
    init_default_scope(scope)
    follow_size(config)
    if data_root:
        _move_data_root(config, str(data_root))
    for name in _LOADERS:
        if config.get(name) and not config[name].get("num_workers"):
            config[name]["persistent_workers"] = False  # PyTorch refuses the two together
    config.setdefault("work_dir", str(Path("work_dirs", Path(path).stem)))
    return config


def _refuse_idle_options(config: Config, options: Mapping[str, Any]) -> None:
    """A config's own variables are spent once it is read, so setting one later does nothing."""
    settings = {name: config[name] for name in config if _SETTING.fullmatch(name)}
    for option in options:
        name = option.partition(".")[0]
        if _SETTING.fullmatch(name):
            continue
        meant = [key for key in _keys(settings) if key.endswith(f".{name}")]
        if meant or name in config:
            fix = f"Set it where it is used:{listing(meant)}" if meant else "Edit the config."
            raise InputError(f"--cfg-options {option} would have no effect. {fix}")


def _keys(node: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(node, dict | list):
        for name, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield f"{prefix}{name}"
            yield from _keys(child, f"{prefix}{name}.")


def _move_data_root(config: Config, root: str) -> None:
    if not Path(root).is_dir():
        raise InputError(f"--data-root {root} is not a folder.")
    found = list(sections([config.get(name) for name in _LOADERS]))
    old_roots = {section["data_root"] for section in found if section.get("data_root")}
    if not old_roots:
        raise InputError("--data-root needs a config whose datasets have a data_root.")
    config.data_root = root
    for section in [*found, *sections([config.get("val_evaluator"), config.get("test_evaluator")])]:
        if "data_root" in section:
            section["data_root"] = root
        elif annotations := section.get("ann_file"):
            for old in filter(Path(annotations).is_relative_to, old_roots):
                section["ann_file"] = str(root / Path(annotations).relative_to(old))


@contextmanager
def config_mistakes() -> Iterator[None]:
    """Reports what goes wrong while a config's parts are built as the user's mistake that it is."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AssertionError) as error:
        cause = str(error.args[0]) if error.args else repr(error)
        if "registry" in cause:
            cause = f"{cause.partition('. ')[0]}. Check its spelling, and custom_imports"
        builder = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(builder.filename).name}, {builder.name}"
        raise InputError(f"The config cannot be built ({place}): {cause}") from error
