"""Times a bundle end to end. The same as `edgetrack bench`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)  # this folder's modules would shadow packages
    from edgetrack import main

    sys.exit(main(["bench", *sys.argv[1:]]))
