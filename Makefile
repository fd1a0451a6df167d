PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
INPUTS := pyproject.toml constraints.txt

.PHONY: kiosk test lint gpu-check offline wine-check languages constraints

# Options go in ARGS, as in: make kiosk ARGS="--port 9000"
kiosk: $(VENV)/clinic.stamp
	$(BIN)/funduscope kiosk $(ARGS)

# PyTorch's idle threads would otherwise spin on the other worker's core, and on Linux each large
# array would be paged in afresh.
test: $(VENV)/dev.stamp
	OMP_WAIT_POLICY=passive MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=1000000000 \
		$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -p tests.support.order $(ARGS)

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

# Fails, where `test` would skip, if there is no usable GPU.
gpu-check: $(VENV)/dev.stamp
	$(BIN)/bench latency --backend tensorrt
	$(BIN)/pytest -m gpu

# Everything for a computer with no network, as in: make offline FOR=linux ARGS="--python 3.12"
FOR ?= windows
offline: $(VENV)/offline.stamp
	$(BIN)/funduscope pack --for $(FOR) --out dist/offline-$(FOR) $(ARGS)

wine-check: $(VENV)/offline.stamp
	tests/wine.sh $(BIN)/funduscope

# Merges new messages into the catalogues, and lists what is untranslated.
languages: $(VENV)/dev.stamp
	$(BIN)/python -m funduscope.locale runtime ui

# Add ARGS=--upgrade to move to newer releases.
constraints: $(VENV)/offline.stamp
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header \
		--no-annotate --extra train --extra tensorrt-rtx --extra dev --extra offline -o constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "Funduscope needs Python 3.11 to 3.14: run make PYTHON=python3.12")'
	$(PYTHON) -m venv $(if $(wildcard /etc/nv_tegra_release),--system-site-packages) $(VENV)

# A Jetson has TensorRT among its system packages. Elsewhere the card and its driver decide which
# to take from NVIDIA's index, and the CPU still works without. The constraints pin CUDA 13.
$(VENV)/clinic.stamp: $(INPUTS) | $(BIN)/python
	$(INSTALL) .
	@if [ -e /etc/nv_tegra_release ]; then \
		$(INSTALL) . cuda-bindings; \
	elif command -v nvidia-smi >/dev/null && extra=$$($(BIN)/python -m funduscope.backends.cards); then \
		pins=$$([ "$$extra" != tensorrt ] || echo --constraint constraints.txt); \
		$(BIN)/python -m pip install $$pins --editable ".[$$extra]" \
			|| echo "TensorRT did not install, so screening will use the CPU."; \
	fi
	@touch $@

$(VENV)/offline.stamp: $(INPUTS) | $(VENV)/clinic.stamp
	$(INSTALL) ".[offline]"
	@touch $@

$(VENV)/dev.stamp: $(VENV)/clinic.stamp
	$(INSTALL) ".[train,tensorrt-rtx,dev]"
	@touch $@
