"""Run a bundle's graphs: with TensorRT on an NVIDIA GPU, or with ONNX Runtime on the CPU."""
