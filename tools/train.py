#!/usr/bin/env python
"""The same as `mmir train`."""

import sys

from mmir_command import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
