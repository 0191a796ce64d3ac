"""Deformable attention for TensorRT: the CUDA kernel and the plugin.

Imports in here are relative, because `runtime` loads this package under a private name.
"""
