"""Finds the images and masks under an infrared data set's root."""

import re
from dataclasses import dataclass
from pathlib import Path

from mmir_plugin.data.folders import IMAGE_FOLDER, MASK_FOLDERS, index_images, subfolders
from mmir_plugin.data.splits.parts import part_named
from mmir_plugin.errors import InputError, listing


@dataclass(frozen=True)
class Files:
    """Images and masks by key. In a set split by folders, a key starts with its part's folder."""

    images: dict[str, Path]
    masks: dict[str, Path]


def find_files(root: Path) -> Files:
    """Indexes `images/` and `masks/`, under the root itself or under a folder for each part."""
    if not root.is_dir():
        raise InputError(f"The data root {root} is not a folder")
    homes = {"": root}
    if not _subfolder(root, IMAGE_FOLDER):
        inner = [home for home in subfolders(root) if _subfolder(home, IMAGE_FOLDER)]
        if any(part_named(home.name) for home in inner):
            homes = {f"{home.name.lower()}/": home for home in inner}

    def index(*patterns: str) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for prefix, home in homes.items():
            folders = filter(None, (_subfolder(home, name) for name in patterns))
            found = next(filter(None, map(index_images, folders)), {})
            files |= {prefix + name: path for name, path in found.items()}
        return files

    if not (images := index(IMAGE_FOLDER)):
        raise InputError(
            f"No images found in {root}. The data root must hold images/ and masks/, "
            "IRSTD1k_Img/ and IRSTD1k_Label/, or trainval/ and test/ with such folders in each. "
            f"It holds:{listing(sorted(path.name for path in root.iterdir())) or ' nothing'}"
        )
    return Files(images, index(*MASK_FOLDERS))


def _subfolder(parent: Path, pattern: str) -> Path | None:
    matches = [path for path in subfolders(parent) if re.fullmatch(pattern, path.name.lower())]
    if len(matches) > 1:
        raise InputError(f"These folders have the same role; keep one:{listing(matches)}")
    return matches[0] if matches else None
