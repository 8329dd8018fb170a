#!/usr/bin/env python
"""The same as `mmir test`."""

import sys

from mmir_command import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
