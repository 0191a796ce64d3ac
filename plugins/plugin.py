"""The kernel as a TensorRT plugin. It keeps to the part of IPluginV3 that 10.3 and 11 share.

Inputs: value [B, cells, heads, depth] in FP16 or FP32, then in FP32 locations [B, Q, heads, levels, points, 2] and
weights [B, Q, heads, levels, points]. Output: [B, Q, heads * depth], of the value's type.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorrt as trt

from .kernel import Kernel, Problem, kernel_for

NAME, VERSION = "EdgetrackDeformableAttention", "1"
FIELD = "level_shapes"


def _fields(level_shapes: np.ndarray) -> Any:
    """A field points into its array, and TensorRT into the collection, so the caller must keep both alive."""
    return trt.PluginFieldCollection([trt.PluginField(FIELD, level_shapes, trt.PluginFieldType.INT32)])


class DeformableAttentionPlugin(trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
    def __init__(self, level_shapes: Sequence[int] | np.ndarray) -> None:
        # The bindings' classes do not cooperate through super().
        for base in (trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime):
            base.__init__(self)
        self.plugin_name, self.plugin_version, self.plugin_namespace = NAME, VERSION, ""
        self.num_outputs = 1
        self.level_shapes = np.array(level_shapes, np.int32)
        self._fields = _fields(self.level_shapes)

    def get_capability_interface(self, capability: Any) -> "DeformableAttentionPlugin":
        return self

    def clone(self) -> "DeformableAttentionPlugin":
        return DeformableAttentionPlugin(self.level_shapes)

    def attach_to_context(self, context: Any) -> "DeformableAttentionPlugin":
        return self.clone()

    def get_fields_to_serialize(self) -> Any:
        return self._fields

    def get_output_data_types(self, input_types: Sequence[Any]) -> list[Any]:
        return [input_types[0]]

    def get_output_shapes(self, inputs: Sequence[Any], shape_inputs: Sequence[Any], builder: Any) -> list[Any]:
        value, locations = inputs[0], inputs[1]
        shape = trt.DimsExprs(3)
        shape[0], shape[1] = value[0], locations[1]
        shape[2] = builder.operation(trt.DimensionOperation.PROD, value[2], value[3])
        return [shape]

    def supports_format_combination(self, position: int, tensors: Sequence[Any], input_count: int) -> bool:
        tensor = tensors[position].desc
        allowed = {0: (trt.DataType.FLOAT, trt.DataType.HALF), input_count: (tensors[0].desc.type,)}
        return tensor.format == trt.TensorFormat.LINEAR and tensor.type in allowed.get(position, (trt.DataType.FLOAT,))

    def configure_plugin(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Nothing is decided at build time: the kernel is compiled for the shapes that it is run with."""

    def set_tactic(self, tactic: int) -> None:
        """There is one kernel, so no choice. TensorRT 10.3 demands the method all the same."""

    def on_shape_change(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._kernel(inputs)  # compile now: `enqueue` may run while a CUDA graph is being captured

    def enqueue(
        self,
        input_descriptions: Sequence[Any],
        output_descriptions: Sequence[Any],
        inputs: Sequence[int],
        outputs: Sequence[int],
        workspace: int,
        stream: int,
    ) -> None:
        value, locations, weights = inputs
        self._kernel(input_descriptions).launch(value, locations, weights, outputs[0], stream)

    def _kernel(self, inputs: Sequence[Any]) -> Kernel:
        value, _, weights = inputs
        half = value.type == trt.DataType.HALF
        return kernel_for(Problem.of(tuple(value.dims), tuple(weights.dims), self.level_shapes.tolist(), half))


class Creator(trt.IPluginCreatorV3One):
    def __init__(self) -> None:
        trt.IPluginCreatorV3One.__init__(self)
        self.name, self.plugin_version, self.plugin_namespace = NAME, VERSION, ""
        self._no_shapes = np.zeros(0, np.int32)
        self.field_names = self._fields = _fields(self._no_shapes)

    def create_plugin(self, name: str, fields: Any, phase: Any) -> DeformableAttentionPlugin:
        by_name = {fields[index].name: fields[index] for index in range(len(fields))}
        return DeformableAttentionPlugin(by_name[FIELD].data)


@cache
def register() -> Creator:
    """Makes the plugin known to TensorRT's ONNX parser and runtime. The cache keeps the creator alive."""
    creator, registry = Creator(), trt.get_plugin_registry()
    if not registry.register_creator(creator, "") and registry.get_creator(NAME, VERSION, "") is None:
        raise RuntimeError(f"TensorRT {trt.__version__} refused to register {NAME}.")
    return creator
