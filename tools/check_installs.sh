#!/usr/bin/env bash
# Installs the committed code in each way that users do, each into a new environment, and runs
# the demo there from a folder outside the checkout.
#
#   tools/check_installs.sh [wheel git seg det onedl ops]
#
# PYTHON chooses the interpreter. `ops` compiles for some ten minutes.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source

export PYTHON=${PYTHON:-$(source/tools/find_python.sh)}
new_env() { "$PYTHON" -m venv env; }
pip() { env/bin/python -m pip "$@"; }
add() { pip install --quiet --no-compile "$@"; }

# For a user who has OpenMMLab already: nothing that was installed may change.
add_us_alone() {
  pip list --format freeze | sort > before.txt
  add ./source
  pip list --format freeze | sort | comm -23 before.txt - > changed.txt
  [ ! -s changed.txt ] || { echo "These were replaced:"; cat changed.txt; return 1; }
}

install_wheel() {
  new_env && pip wheel --quiet --no-deps --wheel-dir dist ./source && add "$(echo dist/*.whl)[mm]"
}
install_git() { new_env && add "mmir_plugin[mm] @ git+file://localhost$scratch/source"; }
install_seg() { new_env && add "./source[seg]"; }
install_det() { new_env && add "./source[det]"; }
install_onedl() {
  new_env && add torch torchvision
  add onedl-mmengine onedl-mmcv onedl-mmdetection onedl-mmsegmentation
  add_us_alone
}
install_ops() {
  source/tools/install_with_ops.sh env >&2
  # A stock model that torchvision's ops cannot serve.
  env/bin/python -c "
import mmir_plugin, torch
from mmdet.registry import MODELS
from mmengine.hub import get_config
config = get_config('mmdet::dcn/faster-rcnn_r50-dconv-c3-c5_fpn_1x_coco.py')
backbone = MODELS.build(config.model.backbone)
backbone(torch.randn(2, 3, 128, 128))[-1].sum().backward()
assert backbone.layer4[0].conv2.weight.grad.isfinite().all()"
}

check() {
  "install_$1"
  env/bin/mmir doctor
  env/bin/mmir models
  # The bare package brings no ONNX.
  [ "$1" = onedl ] || env/bin/mmir export mdafnet-irstd1k shipped.onnx
  env/bin/mmir demo --json > scores.json
  env/bin/python -c "
import json
scores = json.load(open('scores.json'))
print({name: scores[name] for name in ('IoU', 'Pd', 'mAP50') if name in scores})
assert scores.get('Pd', scores.get('mAP50')) > 50"
}

[ $# -gt 0 ] || set -- wheel git seg det onedl ops
status=0
for stack in "$@"; do
  echo "== $stack"
  set +e
  (set -e; check "$stack") 2> errors.txt
  result=$?
  set -e
  if [ $result -eq 0 ]; then echo "$stack: passed"; else
    tail -n 30 errors.txt; echo "$stack: FAILED"; status=1
  fi
  rm -rf env dist work_dirs
done
exit $status
