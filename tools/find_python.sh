#!/bin/sh
# Prints the Python to make environments with: that of .python-version, on which every library
# installs, or else the first one that is new enough.
cd "$(dirname "$0")/.." || exit
preferred=$(cat .python-version)

try() {
  "$1" -c "
import sys
assert sys.version_info >= tuple(map(int, '$preferred'.split('.')))
print(sys.executable)" 2>/dev/null && exit
}

try "python$preferred"
cd /  # in the checkout, pyenv takes every name for the preferred version, installed or not
for name in python3 python3.15 python; do try "$name"; done
echo "mmir_plugin needs Python $preferred or later. Install it, or name one with PYTHON=PATH." >&2
exit 1
