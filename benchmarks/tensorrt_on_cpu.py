"""Makes a copy of a bundle in which ONNX Runtime runs TensorRT's graphs, to score their accuracy without a GPU.

Run it from a checkout as `python -m benchmarks.tensorrt_on_cpu BUNDLE COPY`.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from runtime.bundle import Bundle, write_manifest


def tensorrt_on_cpu(source: Path, copy: Path) -> None:
    bundle = Bundle(source)
    copy.mkdir(parents=True)
    for name in bundle.digests:
        (copy / name).symlink_to(bundle.file(name).resolve())
    plain = [each for each in bundle.variants if each.backend == "tensorrt" and not each.plugin]
    variants = [asdict(replace(each, backend="onnxruntime")) for each in plain]
    write_manifest(copy, bundle.manifest | {"variants": variants})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("copy", type=Path)
    tensorrt_on_cpu(**vars(parser.parse_args()))
