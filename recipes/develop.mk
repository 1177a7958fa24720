# Working on lowres itself.

.PHONY: test test-unit test-gpu lint docs bench lock

# One thread and one test file to each core: small models gain little from a second thread.
test: $(pretrained)
	OMP_NUM_THREADS=1 $(python) -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-unit: $(pretrained)
	OMP_NUM_THREADS=1 $(python) -m pytest tests/unit --numprocesses auto --maxprocesses 4

lint: $(pretrained)
	$(python) -m ruff check .
	$(python) -m ruff format --check .
	$(python) -m mypy
	$(python) -c 'from importlinter.cli import lint_imports_command; lint_imports_command()'

docs: $(environment)
	{ sed '/^| key/,$$d' docs/settings.md; $(lowres) settings --markdown; } > docs/settings.md.new
	mv docs/settings.md.new docs/settings.md

test-gpu: $(pretrained)
	$(python) -m pytest tests/gpu --gpu

# Eole gets an environment of its own, on the last Python that its tokenizer is built for. Without
# that Python, or with PYTHON=, nothing is installed, and it runs only if there.
eole := .venv/eole
EOLE_PYTHON ?= python3.12
has_eole_python := $(and $(filter bench,$(MAKECMDGOALS)),$(shell $(EOLE_PYTHON) -V 2>/dev/null))
bench: $(pretrained) $(if $(and $(environment),$(has_eole_python)),$(eole)/installed)
	@$(python) -m benchmarks --lang $(call quote,$(or $(language),kha)) --eole $(eole)/bin/eole \
	  $(call path_flags,--data,$(call given,DATA)) $(call flag,--run,RUN) $(call given,BENCH)

$(eole)/installed: requirements/eole.txt | $(environment)
	$(EOLE_PYTHON) -m venv --clear $(eole)
	$(call install_cpu_torch,$(eole),requirements/eole.txt)
	$(call install,$(eole)) -r $<
	@touch $@

# Records the versions now in .venv. torch loses its build tag, and brings its own CUDA packages.
# A package stays in pretrained.txt if it is named there.
extra_names = '^($(shell sed 's/==.*//' requirements/pretrained.txt | paste -sd'|' -))=='
lock:
	.venv/bin/python -m pip freeze --all --exclude-editable --exclude fairseq-fixed \
	  | grep -viE '^(nvidia-|cuda-|triton)' | sed 's/+.*//' > .venv/frozen
	grep -E $(extra_names) .venv/frozen > .venv/frozen-extra
	grep -vE $(extra_names) .venv/frozen > requirements/lock.txt
	mv .venv/frozen-extra requirements/pretrained.txt
