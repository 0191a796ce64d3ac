"""Run by test_plugin.py as the main program of an app that has its own `plugins` package."""

import gc
import inspect
import re
import sys
from types import SimpleNamespace

import numpy as np
import tensorrt_lean as trt

import plugins
from runtime.backends.tensorrt.libraries import import_plugins
from tests.support import fake_tensorrt

sys.modules["tensorrt"] = trt
SHAPES = [12, 20, 6, 10]


def round_trip():
    module = import_plugins("plugin")
    module.register()
    module.register()
    gc.collect()
    creator = trt.get_plugin_registry().get_creator("EdgetrackDeformableAttention", "1", "")
    assert [field.name for field in creator.field_names] == ["level_shapes"]

    # Calls through the base classes go into C++ and back, as TensorRT's own calls do.
    shapes = np.array(SHAPES, np.int32)
    fields = trt.PluginFieldCollection([trt.PluginField("level_shapes", shapes, trt.PluginFieldType.INT32)])
    built = trt.IPluginCreatorV3One.create_plugin(creator, "layer", fields, trt.TensorRTPhase.BUILD)
    shapes[:] = 0  # the parser frees its copy
    saved = built.clone().attach_to_context(None).get_fields_to_serialize()
    gc.collect()
    restored = trt.IPluginCreatorV3One.create_plugin(creator, "layer", saved, trt.TensorRTPhase.RUNTIME)
    assert restored.level_shapes.tolist() == SHAPES
    core = restored.get_capability_interface(trt.PluginCapabilityType.CORE)
    assert (core.plugin_name, core.plugin_version, core.num_outputs) == (module.NAME, "1", 1)
    return module, restored


def enqueue(module, plugin):
    launches = []
    module.kernel_for = lambda problem: SimpleNamespace(launch=lambda *addresses: launches.append((problem, addresses)))
    inputs = [trt.PluginTensorDesc() for _ in range(3)]
    for tensor, shape in zip(inputs, [(1, 300, 4, 32), (1, 7, 4, 2, 3, 2), (1, 7, 4, 2, 3)], strict=True):
        tensor.dims, tensor.type = trt.Dims(shape), trt.DataType.HALF if len(shape) == 4 else trt.DataType.FLOAT
    plugin.on_shape_change(inputs, [])
    plugin.enqueue(inputs, [], [16, 32, 48], [64], 0, 99)
    assert launches == [(module.Problem(True, 1, 7, 4, 32, 3, tuple(SHAPES)), (16, 32, 48, 64, 99))]


def formats(plugin):
    linear = "linear"
    trt.TensorFormat = SimpleNamespace(LINEAR=linear)  # only the full package has it
    half, full = trt.DataType.HALF, trt.DataType.FLOAT

    def supported(*types, layout=linear):
        tensors = [SimpleNamespace(desc=SimpleNamespace(type=each, format=layout)) for each in types]
        return all(plugin.supports_format_combination(position, tensors, 3) for position in range(4))

    assert supported(half, full, full, half) and supported(full, full, full, full)
    assert not supported(half, half, full, half) and not supported(half, full, full, full)
    assert not supported(full, full, full, full, layout="vectorised")
    assert plugin.get_output_data_types([half, full, full]) == [half]


def parameters(function):
    return list(inspect.signature(function).parameters)


def overloads(function):
    """The parameter names of each signature in a pybind11 docstring that has no default."""
    signatures = re.findall(r"^(?:\d+\. )?\w+\((self: .*)\) -> ", function.__doc__, re.MULTILINE)
    return [[part.split(":")[0] for part in re.split(r", (?=\w+: )", each) if " = " not in part] for each in signatures]


def overrides_exist(module):
    bases = module.DeformableAttentionPlugin.__bases__
    for name, method in vars(module.DeformableAttentionPlugin).items():
        if not name.startswith("_"):
            real = next(getattr(base, name) for base in bases if hasattr(base, name))
            assert len(parameters(method)) in map(len, overloads(real)), (name, real.__doc__)


def stand_in_is_faithful():
    assert callable(trt.nptype) and hasattr(trt.Logger, "WARNING")
    for name in ("DataType", "TensorIOMode"):
        assert set(getattr(fake_tensorrt, name).__members__) <= set(getattr(trt, name).__members__)
    for name in ("Runtime", "ICudaEngine", "IExecutionContext"):
        for member, fake in vars(getattr(fake_tensorrt, name)).items():
            if not member.startswith("_") or (name, member) == ("Runtime", "__init__"):
                real = getattr(getattr(trt, name), member)
                assert isinstance(fake, property) == isinstance(real, property)
                assert isinstance(fake, property) or parameters(fake) in overloads(real), (member, real.__doc__)


module, plugin = round_trip()
enqueue(module, plugin)
formats(plugin)
overrides_exist(module)
stand_in_is_faithful()
assert sys.modules["plugins"] is plugins and plugins.OWNER == "the app"
print("passed in", trt.__version__)
