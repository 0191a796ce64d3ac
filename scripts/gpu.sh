#!/usr/bin/env bash
# For a machine with an NVIDIA GPU: runs the GPU tests, then times the kernel beside PyTorch.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
install_with test
python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "PyTorch sees no GPU here.")'
pip install --quiet --editable ".[tensorrt]" || echo "TensorRT did not install, so only the kernel is tested."
status=0
pytest -m gpu || status=$?
python -m benchmarks.kernel
exit $status
