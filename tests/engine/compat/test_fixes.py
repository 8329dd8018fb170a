"""OpenMMLab on today's Python and setuptools, and our own deprecated calls."""

import sys
import warnings
from pathlib import Path

import mmseg
import pytest
from mmcv.utils import ext_loader
from mmengine import Config
from mmengine.hub import get_config
from mmengine.utils import get_installed_path, is_installed
from mmengine.utils.dl_utils import mmcv_full_available

from mmir_plugin.engine.compat import has_compiled_ops


@pytest.fixture(autouse=True)
def without_pkg_resources(monkeypatch):
    monkeypatch.setitem(sys.modules, "pkg_resources", None)


@pytest.mark.parametrize(
    ("base", "model"),
    [
        ("mmdet::retinanet/retinanet_r50_fpn_1x_coco.py", "RetinaNet"),
        ("mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py", "EncoderDecoder"),
    ],
)
def test_a_config_can_start_from_a_toolboxs_own(base, model, tmp_path):
    (tmp_path / "mine.py").write_text(f"_base_ = {base!r}")
    assert Config.fromfile(tmp_path / "mine.py").model.type == model
    assert get_config(base).model.type == model


def test_packages_are_found_by_either_name():
    for name in ("mmseg", "mmsegmentation"):
        assert get_installed_path(name) == str(Path(mmseg.__file__).parent)
    assert not is_installed("no-such-toolbox")
    with pytest.raises(ImportError, match="no-such-toolbox"):
        get_installed_path("no-such-toolbox")


def test_openmmlab_can_tell_whether_it_has_ops():
    assert mmcv_full_available() == ext_loader.check_ops_exist() == has_compiled_ops()


@pytest.mark.parametrize("kind", [DeprecationWarning, FutureWarning, UserWarning])
def test_a_deprecated_call_of_ours_fails_the_tests(kind):
    with pytest.raises(kind):
        warnings.warn_explicit(
            "It is deprecated", kind, "a.py", 1, module="mmir_plugin.data.media.video"
        )
