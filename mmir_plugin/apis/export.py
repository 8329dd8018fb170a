"""`mmir export`: from a checkpoint to an ONNX file that has been checked against it."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmir_plugin.apis.load import is_export, model_file, open_network
from mmir_plugin.data.files import written_whole
from mmir_plugin.deploy.exported import OnnxRuntime
from mmir_plugin.deploy.runtime import require_packages
from mmir_plugin.deploy.verify import verify
from mmir_plugin.errors import InputError

# Batch, height and width. None is the traced size, and one is smaller than a network's stride.
_ANY_SIZE_CHECKS = ((1, 192, 128), (2, 75, 141), (3, 5, 9))


def export(
    model: str | Path,
    out: str | Path,
    *,
    config: str | Path | None = None,
    queries: int | None = None,
) -> dict[str, Any]:
    """Writes `out` only if it computes what the checkpoint does. The options are `load_model`'s."""
    source, out = model_file(model), Path(out).expanduser()
    if is_export(source):
        raise InputError(f"{source} is an export already. Give the checkpoint that it came from.")
    if not is_export(out) or out.is_dir():
        raise InputError(f"The export needs a file name that ends in .onnx, not {out}.")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the checkpoint itself. Choose another name.")
    require_packages("Exporting", "torch", "onnx", "onnxruntime")

    from mmir_plugin.deploy.export import OPSET, fixed_size, write_onnx
    from mmir_plugin.deploy.pytorch import PyTorchRuntime

    network, card = open_network(source, config=config, queries=queries)
    size = fixed_size(card)
    checks = [(2, *size)] if size else _ANY_SIZE_CHECKS
    with written_whole(out) as scratch, tqdm(desc="Tracing", total=2, disable=None) as progress:
        write_onnx(network, card, scratch)
        progress.set_description("Checking")
        progress.update()
        difference = verify(
            OnnxRuntime(scratch),
            PyTorchRuntime(network, card, device="cpu", plain=True),
            [(batch, 3, *sides) for batch, *sides in checks],
        )
        progress.update()
    return {
        "export": str(out),
        "task": card.task,
        "input": "batch x 3 x {} x {}".format(*size or ("height", "width")),
        "opset": OPSET,
        "megabytes": out.stat().st_size / 1e6,
        "checked": f"equals the checkpoint to within {difference:.1e}",
    }
