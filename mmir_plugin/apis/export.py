"""`mmir export`: from a checkpoint to an ONNX file checked against it, or to packed weights."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmir_plugin.data.files import written_whole
from mmir_plugin.deploy.exported import RUNTIMES, default_runtime
from mmir_plugin.deploy.verify import shapes_to_check, verify
from mmir_plugin.errors import InputError
from mmir_plugin.inference.load import is_export, model_file, open_network
from mmir_plugin.packages import require
from mmir_plugin.zoo.shipped import PACKED


def export(
    model: str | Path,
    out: str | Path,
    *,
    config: str | Path | None = None,
    queries: int | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes ONNX only if it computes what the checkpoint does. The options are `load_model`'s."""
    source, out = model_file(model), Path(out).expanduser()
    if is_export(source):
        raise InputError(f"{source} is an export already. Give the checkpoint that it came from.")
    if out.suffix.lower() not in (".onnx", PACKED) or out.is_dir():
        raise InputError(f"The export needs a file name that ends in .onnx or {PACKED}, not {out}.")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the checkpoint itself. Choose another name.")
    if not is_export(out):
        return _pack(source, out, config, queries, overwrite)
    require("torch", "onnx", purpose="Exporting")
    runtime = default_runtime()

    from mmir_plugin.deploy.export import OPSET, to_onnx
    from mmir_plugin.deploy.pytorch import PyTorchRuntime

    network, card = open_network(source, config=config, queries=queries)
    with written_whole(out) as scratch, tqdm(desc="Tracing", total=2, disable=None) as progress:
        scratch.write_bytes(_unless_another(to_onnx(network, card), out, overwrite))
        progress.set_description("Checking")
        progress.update()
        difference = verify(
            RUNTIMES[runtime](scratch),
            PyTorchRuntime(network, card, device="cpu", plain=True),
            shapes_to_check(card, batch=2),
        )
        progress.update()
    return {
        "export": str(out),
        "task": card.task,
        "input": "batch x 3 x {} x {}".format(*card.fixed_size or ("height", "width")),
        "opset": OPSET,
        "megabytes": out.stat().st_size / 1e6,
        "checked": f"equals the checkpoint to within {difference:.1e}, in {runtime}",
    }


def _unless_another(content: bytes, out: Path, overwrite: bool) -> bytes:
    if out.exists() and not overwrite and out.read_bytes() != content:
        raise InputError(f"{out} holds another model. Choose another name, or add --overwrite.")
    return content


def _pack(
    source: Path, out: Path, config: str | Path | None, queries: int | None, overwrite: bool
) -> dict[str, Any]:
    if config is not None:
        raise InputError(f"A {PACKED} file holds our own parts only. With --config, export .onnx.")
    require("torch", purpose="Exporting")

    from mmir_plugin.nn.weights import pack

    network, card = open_network(source, queries=queries)
    with written_whole(out) as scratch:
        scratch.write_bytes(_unless_another(pack(network.state_dict(), card), out, overwrite))
    return {"export": str(out), "task": card.task, "megabytes": out.stat().st_size / 1e6}
