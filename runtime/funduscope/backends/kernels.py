"""TensorRT-RTX compiles an engine's kernels as it runs. Have it do so at once, and keep them."""

import logging
from typing import Any

from funduscope.backends.cache import cached_path, read_checked, write_checked
from funduscope.errors import BackendError
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")


class Kernels:
    """It must outlive the contexts that it makes, and the engine must outlive it."""

    def __init__(self, engine: Any, plan: bytes, trt: Any) -> None:
        self._path = cached_path("engines", sha256(plan)[:32], ".kernels")
        self._saved = read_checked(self._path)
        self._engine, self._config, self._cache = engine, None, None
        self._eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER

    def create_context(self) -> Any:
        """None if TensorRT cannot make one."""
        if self._config is None:
            self._configure()
        return self._config and self._engine.create_execution_context(self._config)

    def _configure(self) -> None:
        self._config = self._engine.create_runtime_config()
        if self._config is None:
            return
        # By default, slow stand-by kernels run while the fast ones compile in the background.
        # A CUDA graph that was captured meanwhile would keep the slow ones for good.
        self._config.dynamic_shapes_kernel_specialization_strategy = self._eager
        self._cache = self._config.create_runtime_cache()
        if self._cache is None:
            return
        if self._saved and not self._cache.deserialize(self._saved):
            log.info("Compiling the GPU's kernels again, as its driver has changed.")
        self._config.set_runtime_cache(self._cache)

    def save(self) -> None:
        """Without a cache each start is only slower, so a failure here is no error."""
        compiled = self._cache and self._cache.serialize()
        if compiled is not None and (content := bytes(compiled)) != self._saved:
            try:
                write_checked(self._path, content)
            except BackendError as error:
                log.warning("The GPU's kernels are not kept: %s", error)
            self._saved = content

    def close(self) -> None:
        self._config = self._cache = self._engine = None
