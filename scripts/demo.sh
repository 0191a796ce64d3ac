#!/usr/bin/env bash
# Installs, exports DSDDN in INT8, and tracks the given video (or the sample clip) into tracked.mp4.
set -euo pipefail
video=${1:+$(realpath "$1")}
source "$(dirname "$0")/setup.sh"
install_with export
python export/to_trt.py --model dsddn --int8
edgetrack run bundles/dsddn ${video:+"$video"} --out tracked.mp4
