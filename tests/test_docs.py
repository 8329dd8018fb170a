"""Runs the manual as it is written, page by page, in a folder of drawn data.

The models are the shipped ones. Only their inputs, batches and schedules are cut down.
"""

import argparse
import ast
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from markdown_it import MarkdownIt
from mmengine import Config
from mmengine.registry import DATASETS, MODELS
from PIL import Image

from mmir_plugin.apis import runs
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.data.synthetic_video import write_clip
from mmir_plugin.inference.load import open_runtime
from mmir_plugin.nested import sections
from mmir_plugin.toolbox.configs import load_config
from tests.data.annotations.writers import write_image, write_voc
from tests.detection_cases import write_wider_truth
from tests.helpers import mmir
from tests.videos import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKDOWN = MarkdownIt().enable("table")

# These need a network and minutes. tools/check_installs.sh covers them.
INSTALLS = re.compile(
    r"(\.venv/bin/)?pip install |python3? -m venv |source \.venv/bin/activate$|apt-get install "
    r"|git clone |pre-commit install$|tools/(check_installs|install_with_ops)\.sh"
)
SIZED_STEPS = ("MDAFNetAugment", "AimedCrop", "SFEDETRAugment", "SFEDETRMosaic", "ResizeFrame")
PLACEHOLDER = re.compile(r"[A-Z_]{3,}|.*\.\.\.|[<\[].*")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MARKDOWN.parse(page.read_text("utf-8"))


# The folder that the manual assumes


def write_infrared_data(folder):
    root = folder / "data/IRSTD-1k"
    write_infrared_scenes(root, train=4, test=2, size=40, seed=0)
    copies = {"images": ["frames", "my_frames/images"], "masks": ["their_masks", "my_frames/masks"]}
    for source, names in copies.items():
        for name in names:
            shutil.copytree(root / source, folder / name)
    published = {"images": "IRSTD1k_Img", "masks": "IRSTD1k_Label", "train.txt": "trainval.txt"}
    for drawn, name in published.items():
        (root / drawn).rename(root / name)
    shutil.copy(folder / "frames/test_0000.png", folder / "frame.png")
    write_video(folder / "flight.mp4", [np.array(Image.open(folder / "frame.png"))] * 2, "libx264")
    write_clip(folder / "clips", "a", frames=3, seed=0)


def write_two_class_set(folder):
    root = folder / "data/my_set"
    write_face_scenes(root, train=2, test=2, size=64, seed=0)
    shutil.copytree(root / "images", folder / "photos")
    heads = (root / "test.json").read_text().replace('"face"', '"head"')
    (folder / "val.json").write_text(heads)
    for path in root.glob("*.json"):
        content = json.loads(path.read_text())
        content["categories"].append(dict(id=2, name="helmet"))
        for annotation in content["annotations"][::2]:
            annotation["category_id"] = 2
        path.write_text(json.dumps(content))
    write_image(folder / "stadium.jpg")


def write_published_face_sets(folder):
    for part in "AB":
        lists = {split: [f"Part{part}_{split}"] for split in ("train", "val", "test")}
        objects = {ids[0]: [("head", 6, 6, 25, 25, 0)] for ids in lists.values()}
        write_voc(folder / f"data/SCUT-HEAD/SCUT_HEAD_Part_{part}", objects, lists)
    root = folder / "data/WIDER_FACE"
    write_image(root / "WIDER_val/images/event/a.jpg")
    (root / "wider_face_split").mkdir()
    boxes = "event/a.jpg\n1\n5 5 20 20 0 0 0 0 0 0\n"
    (root / "wider_face_split/wider_face_val_bbx_gt.txt").write_text(boxes)
    write_wider_truth(root / "eval_tools/ground_truth", {"a": ([[5, 5, 20, 20]], [1], [1], [1])})


@pytest.fixture(scope="module")
def assumed(tmp_path_factory):
    """Data sets, loose images, and the checkpoints that the shipped configs end with."""
    folder = tmp_path_factory.mktemp("manual")
    write_infrared_data(folder)
    write_two_class_set(folder)
    write_published_face_sets(folder)
    with in_miniature(folder):
        run_command("mmir train mdafnet/mdafnet_irstd1k.py")
        run_command("mmir train sfe_detr/sfe_detr_scut_head.py")
    heads = folder / "work_dirs/sfe_detr_scut_head/epoch_200.pth"
    for name in ("work_dirs/sfe_detr_widerface/epoch_200.pth", "faces.pth"):
        (folder / name).parent.mkdir(exist_ok=True)
        os.link(heads, folder / name)
    return folder


@pytest.fixture
def scratch(assumed, tmp_path):
    shutil.copytree(assumed, tmp_path, copy_function=os.link, dirs_exist_ok=True)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    with in_miniature(tmp_path):
        yield


@contextmanager
def in_miniature(folder):
    read, train = Config.fromfile, runs.train

    def read_small(*arguments, **options):
        config = read(*arguments, **options)
        for section in sections([config[name] for name in config]):
            if section.get("type") in SIZED_STEPS:
                section["size"] = 64 if isinstance(section["size"], int) else (64, 64)
            if "num_workers" in section:
                section.update(batch_size=2, num_workers=0, persistent_workers=False)
            small = {"num_queries": 12, "mosaic": 1, "times": 1, "images": 2, "widest": 32}
            section.update({name: small[name] for name in small if name in section})
        return config

    def train_briefly(config, **options):
        """One epoch, whose checkpoint also takes the name that the whole schedule ends with."""
        last = f"epoch_{options.pop('epochs', None) or config.train_cfg.max_epochs}.pth"
        config.merge_from_dict({"train_cfg.max_epochs": 1, "default_hooks.checkpoint.interval": 1})
        config.randomness.seed = 0
        work_dir = train(config, **options)
        if last != "epoch_1.pth":
            os.link(work_dir / "epoch_1.pth", work_dir / last)
        return work_dir

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        patch.setattr(sys, "argv", list(sys.argv))  # `mmir run` replaces it
        patch.setattr(Config, "fromfile", staticmethod(read_small))
        patch.setattr(runs, "train", train_briefly)
        yield


# What is done with each kind of block


def run_command(line):
    if INSTALLS.match(line):
        return
    words = shlex.split(line, comments=True)
    assert not any(map(PLACEHOLDER.fullmatch, words)), f"a placeholder: {line}"
    settings = list(takewhile(re.compile(r"[A-Z_]+=").match, words))  # as a launcher takes them
    words = words[len(settings) :]
    for setting in settings:
        assert setting.partition("=")[0] in (ROOT / words[0]).read_text(), line
    match words:
        case []:
            pass
        case ["mmir" | ".venv/bin/mmir", *arguments]:
            succeeds(*arguments)
        case ["tools/train.py" | "tools/test.py" as script, *arguments]:
            assert os.access(ROOT / script, os.X_OK)
            succeeds(Path(script).stem, *arguments)
        case ["make", target]:
            # CI runs both targets for real, and this test is part of one.
            planned = subprocess.run(["make", "--dry-run", target], cwd=ROOT, capture_output=True)
            assert planned.returncode == 0 and b".venv/bin/" in planned.stdout, line
        case ["python", script, *arguments] if script.startswith("benchmarks/"):
            would_run(script, *arguments)
        case ["tools/dist_train.sh" as script, config, count, *options] if count.isdigit():
            would_launch(script, "train", config, *options)
        case ["tools/dist_test.sh" as script, config, weights, count, *options] if count.isdigit():
            would_launch(script, "test", config, weights, *options)
        case ["tools/slurm.sh" as script, _partition, _job, *arguments]:
            would_launch(script, *arguments)
        case _:
            pytest.fail(f"no rule runs this command: {line}")


def succeeds(*arguments):
    outcome = mmir(*arguments)
    assert outcome.status == 0, f"mmir {shlex.join(arguments)}\n{outcome.err[-2000:]}"


def would_run(script, *arguments):
    """Goes as far as the script's own parser. bench/test_scripts.py runs each to its end."""
    parse = argparse.ArgumentParser.parse_args

    class Parsed(Exception):
        pass

    def parse_and_stop(parser):
        parser.error = pytest.fail
        parse(parser, arguments)
        raise Parsed

    with mock.patch("argparse.ArgumentParser.parse_args", parse_and_stop), pytest.raises(Parsed):
        runpy.run_path(str(ROOT / script), run_name="__main__")


def would_launch(script, command, *arguments):
    """Goes as far as the options and the config. test_processes.py runs the launchers."""
    assert os.access(ROOT / script, os.X_OK)
    with mock.patch.object(runs, command, return_value=None):
        succeeds(command, *arguments)


def run_python(source):
    """A block headed `# NAME.py` is that file. One that sets `_base_` is a config."""
    named = re.match(r"# (\w+\.py)\n", source)
    path = Path(named[1] if named else "snippet.py")
    path.write_text(source, "utf-8")
    nodes = list(ast.walk(ast.parse(source)))
    assert not any(getattr(node, "value", None) is ... for node in nodes), "a placeholder"
    if re.search(r"^_base_ = ", source, re.MULTILINE):
        config = load_config(path)
        MODELS.build(config.model)
        if "train_dataloader" in source:
            assert DATASETS.build(config.train_dataloader.dataset)[0]
    elif not named:
        assert any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes), (
            "neither a program, which imports something, nor a config, which has a _base_"
        )
        exec(compile(source, path, "exec"), {"__name__": "__main__"})


def run_block(block):
    match block.type, block.info:
        case "fence", "bash":
            for line in block.content.replace("\\\n", " ").splitlines():
                run_command(line)
        case "fence", "python":
            run_python(block.content)
        case "fence", "json":
            json.loads(block.content)
        case "fence", "text" | "bibtex":
            command = re.search(r"^\s*(mmir|python|make|tools/\S+) ", block.content, re.MULTILINE)
            assert not command, "a command belongs in a bash block"
        case _:
            pytest.fail(f"a block must be fenced, in a known language:\n{block.content}")


def run_page(parsed):
    for token in parsed:
        if token.type in ("fence", "code_block"):
            run_block(token)


@each([page for page in PAGES if page.name != "fine-tune.md"])
def test_the_page_runs(page, scratch):
    run_page(tokens(page))


def test_the_guide_ends_with_an_export_that_predicts_both_classes(scratch):
    run_page(tokens(ROOT / "docs/fine-tune.md"))
    assert list(open_runtime("my_model.onnx").card.classes) == ["face", "helmet"]
    for folder in ("found", "found_by_export"):
        lines = Path(folder, "results.jsonl").read_text().splitlines()
        assert ["detections" in json.loads(line) for line in lines] == [True] * 4


@pytest.mark.parametrize(
    "text",
    [
        "    mmir doctor",
        "```sh\nmmir doctor\n```",
        "```text\nmmir doctor\n```",
        "```bash\nls\n```",
        "```bash\nmake nothing\n```",
        "```bash\nmmir summary nothing.py\n```",
        "```bash\npython benchmarks/mosaic.py MODEL data\n```",
        "```bash\npython benchmarks/mosaic.py a.pth data --nothing\n```",
        "```python\nmodel = dict(neck=None)\n```",
    ],
)
def test_a_wrong_block_fails(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run_page(MARKDOWN.parse(text))


def anchors(page):
    """As GitHub makes them from the headings."""
    parsed = tokens(page)
    titles = (parsed[n + 1] for n, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.content.lower()).replace(" ", "-") for title in titles}


@each([*PAGES, *sorted(ROOT.glob("configs/*/README.md"))])
def test_links_resolve(page):
    spans = [span for token in tokens(page) for span in token.children or ()]
    for link in filter(None, (span.attrGet("href") or span.attrGet("src") for span in spans)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link
