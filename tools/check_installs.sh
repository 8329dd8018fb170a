#!/usr/bin/env bash
# Installs the committed code in each way that users do, each into a new environment, and runs
# the demo there from a folder outside the checkout. Needs micromamba for conda-forge.
#
#   tools/check_installs.sh [wheel git seg det conda-forge onedl newest]
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$checkout" source

new_env() { "${PYTHON:-python3}" -m venv env; }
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
install_newest() { new_env && add --upgrade pip torch torchvision && add "./source[mm]"; }
install_onedl() {
  new_env && add torch torchvision
  add onedl-mmengine==0.10.12 onedl-mmcv==2.3.6 onedl-mmdetection==3.5.1 onedl-mmsegmentation==1.4.2
  add_us_alone
}
install_conda-forge() {
  micromamba create --quiet --yes --prefix "$scratch/env" --channel conda-forge \
    'mmcv=2.1.0=cpu_py310hd71d39c_3' 'pytorch=2.1.*=cpu*' 'torchvision=*=cpu*' 'numpy<2' pip
  add mmdet==3.3.0 mmsegmentation==1.2.2 ftfy regex 'numpy<2' 'setuptools<70' \
    opencv-python-headless==4.10.0.84
  add_us_alone
}

check() {
  "install_$1"
  env/bin/mmir doctor
  env/bin/mmir export mdafnet-irstd1k shipped.safetensors
  env/bin/mmir demo --json > scores.json
  env/bin/python -c "
import json
scores = json.load(open('scores.json'))
print({name: scores[name] for name in ('IoU', 'Pd', 'mAP50') if name in scores})
assert scores.get('Pd', scores.get('mAP50')) > 50"
}

[ $# -gt 0 ] || set -- wheel git seg det conda-forge onedl newest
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
