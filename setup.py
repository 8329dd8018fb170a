from pathlib import Path

from setuptools import find_packages, setup

TORCH = "torch>=2.16"
# Never in install_requires: pip would write mmcv-lite over a user's compiled mmcv or a fork.
OPENMMLAB = [
    TORCH,
    "torchvision",
    "mmengine>=0.10.7",
    "mmcv-lite==2.1.0",  # mmdet and mmseg refuse 2.2.0, the latest, as they are imported
    "setuptools",  # mmengine imports its distutils
]
FAST = ["onnx", "openvino"]  # for long prediction jobs on a CPU
SEG = [*OPENMMLAB, *FAST, "mmsegmentation>=1.2.2", "ftfy", "regex"]
DET = [*OPENMMLAB, *FAST, "mmdet>=3.3.0"]

setup(
    name="mmir_plugin",
    version="0.3.0",
    description="Small-target detection for OpenMMLab: MDAFNet and SFE-DETR",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14",
    packages=[*find_packages(include=["mmir_plugin*"]), "mmir_plugin.configs"],
    py_modules=["mmir_command"],
    package_dir={"mmir_plugin.configs": "configs"},
    package_data={
        "mmir_plugin": ["py.typed", "zoo/weights/*.safetensors", "report/templates/*.html"],
        "mmir_plugin.configs": ["**/*.py", "**/metafile.yml"],
    },
    entry_points={"console_scripts": ["mmir = mmir_command:main"]},
    install_requires=[
        "av",
        "faster-coco-eval>=1.8",
        "filelock",
        "imagecodecs",
        "jinja2",
        "matplotlib",
        "msgspec",
        "numpy",
        "pillow>=10.1",
        "platformdirs",
        "pywavelets",
        "pyyaml",
        "safetensors",
        "scipy",
        "tifffile",
        "tqdm",
    ],
    extras_require={
        "mm": sorted({*SEG, *DET}),
        "seg": SEG,
        "det": DET,
        "fast": FAST,
        # ONNX Runtime has no build for Python 3.15 yet. There, OpenVINO checks an export.
        "export": [TORCH, "onnxruntime; python_version < '3.15'", *FAST],
        "onnxruntime": ["onnxruntime"],
        "openvino": ["openvino"],
        "video": ["opencv-python"],  # the one that OpenMMLab brings, since two would collide
        "dev": [
            "hypothesis",
            "import-linter",
            "markdown-it-py",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "scikit-image; python_version < '3.15'",
            # No earlier release has a build for 3.15, and compiling one takes ten minutes.
            "scikit-image>=0.27.0rc1; python_version >= '3.15'",
            "seaborn",
            "tensorboard",
            "timm",
            "trackers",
            "transformers",
        ],
    },
)
