import os
from pathlib import Path

import pytest
from hypothesis import settings

import mmir_plugin  # noqa: F401  # without compiled ops, the toolboxes import only after it

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MMIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("frames")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Finds a published data set under $MMIR_DATA (by default `data/`), or skips the test."""
    root = Path(os.environ.get("MMIR_DATA", Path(__file__).parents[1] / "data"))

    def find(name, *parts_of_it, what="the published"):
        """`parts_of_it` are other folders that will do, having been cut from the first."""
        for path in (root / name for name in (name, *parts_of_it)):
            if path.exists():
                return path
        pytest.skip(f"needs {what} {name}: set MMIR_DATA to the folder that holds it")

    return find


@pytest.fixture(scope="session")
def faulty_heads(real_data, tmp_path_factory):
    """Ten of SCUT-HEAD's images, which hold each of its faults. Every list names them all."""
    source, root = real_data("SCUT-HEAD", "SCUT-HEAD-sample"), tmp_path_factory.mktemp("heads")
    for part, numbers in dict(A=(0, 595, 1002, 1003, 1006, 1014), B=(0, 16, 62, 983)).items():
        folder, names = f"SCUT_HEAD_Part_{part}", [f"Part{part}_{n:05d}" for n in numbers]
        (lists := root / folder / "ImageSets/Main").mkdir(parents=True)
        for name in ("JPEGImages", "Annotations"):
            (root / folder / name).symlink_to((source / folder / name).absolute())
        for split in ("train", "val", "test"):
            (lists / f"{split}.txt").write_text("\n".join(names))
    return root


@pytest.fixture(scope="session")
def wider_faces(real_data):
    return real_data("WIDER_FACE/WIDER_train", "WIDER_FACE-sample/WIDER_train").parent


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    from mmir_plugin.data.synthetic import write_infrared_scenes

    root = tmp_path_factory.mktemp("scenes")
    write_infrared_scenes(root, train=12, test=5, size=40, seed=0)
    return root


@pytest.fixture(scope="session")
def seg_config(tmp_path_factory, scenes):
    """A narrow MDAFNet on `scenes`, with weight averaging, a schedule and the loss warm-up."""
    from tests.helpers import SMALL_MDAFNET, with_data, write_config

    folder = tmp_path_factory.mktemp("seg")
    text = SMALL_MDAFNET + with_data(scenes, folder / "scratch")
    return write_config(folder / "small.py", "mdafnet/short/stage1_small_crops.py", text)


@pytest.fixture(scope="session")
def seg_checkpoint(tmp_path_factory, seg_config):
    """Trained just long enough to mark some pixels."""
    from tests.helpers import mmir_json

    folder = tmp_path_factory.mktemp("seg_run")
    options = ["train_cfg.max_epochs=16", "optim_wrapper.optimizer.lr=0.03", "custom_hooks=[]"]
    options += ["default_hooks.checkpoint.interval=16", "model.decode_head.warmup_share=0"]
    mmir_json("train", seg_config, "--work-dir", folder, "--cfg-options", *options)
    return folder / "epoch_16.pth"


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    from mmir_plugin.data.synthetic_faces import write_face_scenes

    root = tmp_path_factory.mktemp("faces")
    write_face_scenes(root, train=4, test=3, size=96, seed=0)
    return root


@pytest.fixture(scope="session")
def det_config(tmp_path_factory, faces):
    from tests.helpers import SMALL_DETECTOR, with_data, write_config

    folder = tmp_path_factory.mktemp("det")
    text = SMALL_DETECTOR + with_data(faces, folder / "scratch")
    return write_config(folder / "small.py", "sfe_detr/sfe_detr_custom.py", text)


@pytest.fixture(scope="session")
def det_checkpoint(tmp_path_factory, det_config):
    """Two steps in: its boxes are still the anchors, some of which overlap a face."""
    from tests.helpers import mmir_json

    folder = tmp_path_factory.mktemp("det_run")
    mmir_json("train", det_config, "--work-dir", folder)
    return folder / "epoch_1.pth"


@pytest.fixture(autouse=True)
def fresh_mmengine_globals(request):
    """One test's default scope and named visualizer would otherwise serve the next."""
    from mmengine import DefaultScope
    from mmengine.visualization import Visualizer

    for kind in (Visualizer, *Visualizer.__subclasses__()):
        kind._instance_dict.pop("visualizer", None)
    scope = "mmdet" if request.path.parent.name == "det" else "mmseg"
    DefaultScope.get_instance(f"test-{request.node.nodeid}", scope_name=scope)
