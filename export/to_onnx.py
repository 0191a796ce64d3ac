"""Exports a bundle and builds no engine. The same as `edgetrack export --no-engine`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # this folder's modules would shadow packages
    from edgetrack import main

    sys.exit(main(["export", "--no-engine", *sys.argv[1:]]))
