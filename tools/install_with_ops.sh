#!/usr/bin/env bash
# Makes a new environment with mmir_plugin and the OneDL fork of OpenMMLab, and compiles the fork's
# ops, which some stock models need. Needs a C++20 compiler and Python's headers.
#
#   tools/install_with_ops.sh FOLDER
set -euo pipefail

[ $# -eq 1 ] || { echo "Usage: $0 FOLDER" >&2; exit 2; }
[ ! -e "$1" ] || { echo "$1 exists. Name a new folder for the environment." >&2; exit 1; }
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-$("$checkout/tools/find_python.sh")}" -m venv "$1"
source "$1/bin/activate"
cd "$scratch"
pip install torch torchvision setuptools ninja
pip download --no-deps --no-binary onedl-mmcv onedl-mmcv
tar --extract --strip-components 1 --file onedl_mmcv-*.tar.gz
# The fork asks for C++17, which PyTorch's headers refuse.
sed -i.before 's/c++17/c++20/' setup.py

# Each source file would otherwise spend over half its time on this one header.
export CFLAGS="-O2 -g0 -DNDEBUG -fPIC -fwrapv -pthread -w"
echo '#include <torch/types.h>' > torch_types.h
includes=$(python -c 'from torch.utils.cpp_extension import include_paths as p; print(*p(), sep=":")')
CPATH=$includes "${CXX:-c++}" $CFLAGS -std=c++20 -x c++-header torch_types.h
CFLAGS+=" -include $scratch/torch_types.h"
MAX_JOBS=${MAX_JOBS:-$(getconf _NPROCESSORS_ONLN)} pip install --no-build-isolation .

pip install onedl-mmdetection onedl-mmsegmentation "$checkout[fast]"
echo "Done. Activate it with: source $1/bin/activate"
