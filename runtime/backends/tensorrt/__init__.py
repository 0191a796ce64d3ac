"""Graphs on an NVIDIA GPU, through TensorRT and cuda-bindings."""
