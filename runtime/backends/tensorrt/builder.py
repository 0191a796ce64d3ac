"""Builds one engine through Polygraphy. `engine_cache.run_builder` runs this as a child process."""

import argparse
from pathlib import Path

from polygraphy.backend import trt as polygraphy_trt
from polygraphy.logger import G_LOGGER

from runtime.backends.tensorrt.libraries import import_plugins, uses_rtx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("graph", "engine", "timing_cache"):
        parser.add_argument(name)
    parser.add_argument("--plugin", action="store_true", help="the graph holds our plugin's node")
    parser.add_argument("--verbose", action="store_true", help="log every layer with its data types")
    parser.add_argument("--compute-capability", help="TensorRT-RTX only: build for another GPU, such as 8.6")
    arguments = parser.parse_args()
    G_LOGGER.colors = False
    G_LOGGER.module_severity = G_LOGGER.EXTRA_VERBOSE if arguments.verbose else G_LOGGER.WARNING
    if arguments.plugin:
        import_plugins("plugin").register()

    # Precision is in the graph, and no flag sets it. Polygraphy also turns TF32 off, so FP32 means FP32.
    network = polygraphy_trt.NetworkFromOnnxPath(arguments.graph, strongly_typed=True)
    if uses_rtx():  # it times nothing while building
        from polygraphy.backend.tensorrt_rtx import CreateConfigRTX  # older Polygraphy lacks it

        target = arguments.compute_capability
        capabilities = [tuple(map(int, target.split(".")))] if target else None
        config = CreateConfigRTX(use_gpu=not target, compute_capabilities=capabilities)
        plan = polygraphy_trt.engine_bytes_from_network(network, config)
    else:
        known = arguments.timing_cache if Path(arguments.timing_cache).exists() else None
        config = polygraphy_trt.CreateConfig(load_timing_cache=known)
        plan = polygraphy_trt.engine_bytes_from_network(network, config, save_timing_cache=arguments.timing_cache)
    Path(arguments.engine).write_bytes(plan)


if __name__ == "__main__":
    main()
