PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
INPUTS := pyproject.toml constraints.txt

.PHONY: kiosk test lint gpu-check languages constraints

# Options go in ARGS, as in: make kiosk ARGS="--port 9000"
kiosk: $(VENV)/clinic.stamp
	$(BIN)/funduscope kiosk $(ARGS)

test: $(VENV)/dev.stamp
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fails, where `test` would skip, if there is no usable GPU.
gpu-check: $(VENV)/dev.stamp
	$(BIN)/bench latency --backend tensorrt
	$(BIN)/pytest -m gpu

# Merges new messages into the catalogues, and lists what is untranslated.
languages: $(VENV)/dev.stamp
	$(BIN)/python -m funduscope.locale runtime ui

# Add ARGS=--upgrade to move to newer releases.
constraints: $(VENV)/offline.stamp
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header \
		--no-annotate --extra train --extra tensorrt-rtx --extra dev -o constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Funduscope needs Python 3.11 or later: run make PYTHON=python3.11")'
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
