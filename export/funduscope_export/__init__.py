"""From a training run to a checked bundle, and from a bundle to TensorRT engines."""
