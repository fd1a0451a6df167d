"""What the networks can run on, and in which precisions."""

from enum import StrEnum


class Backend(StrEnum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    CPU = "cpu"


class Precision(StrEnum):
    """TensorRT runs in FP16, and the CPU in FP32."""

    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"


class Machine(StrEnum):
    """The kinds of computer for which every package that a clinic needs has a wheel."""

    WINDOWS = "windows"
    LINUX = "linux"
    LINUX_ARM = "linux-arm"
