import resource
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from mmir_plugin.deploy import exported
from mmir_plugin.deploy.memory import raising_memory_error
from mmir_plugin.deploy.runtime import INPUT


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs Linux")
@pytest.mark.parametrize("runtime", exported.RUNTIMES)
def test_an_export_that_exhausts_the_memory_says_so(runtime, tmp_path, monkeypatch):
    if not find_spec(runtime):  # importing it here would turn its telemetry on
        pytest.skip(f"needs {runtime}")
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        hungry (int64[2] {INPUT}) => (float[H, W] zeros) {{ zeros = ConstantOfShape({INPUT}) }}
    """)
    onnx.save(model, path := tmp_path / "hungry.onnx")
    monkeypatch.setattr(exported, "_card", lambda *_: None)
    run = exported.RUNTIMES[runtime](path)
    assert run(np.array([3, 2]))[0].shape == (3, 2)
    usual = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28, usual[1]))
    try:
        with pytest.raises(MemoryError):
            run(np.array([2**14, 2**14]))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def test_other_errors_pass_unchanged():
    with pytest.raises(RuntimeError, match="shape"), raising_memory_error():
        raise RuntimeError("wrong shape")
