"""Exports a bundle and, where there is a GPU, builds its TensorRT engines. The same as `edgetrack export`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # this folder's modules would shadow packages
    from edgetrack import main

    sys.exit(main(["export", *sys.argv[1:]]))
