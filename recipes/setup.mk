# The environment in .venv/, from locked versions. PYTHON=path uses that one instead.

ifneq ($(call given,PYTHON),)
  python := $(call quote,$(call given,PYTHON))
  environment :=
  pretrained :=
  export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
else
  python := .venv/bin/python
  environment := .venv/installed
  pretrained := .venv/installed-pretrained
endif
lowres := $(python) -m lowres

required_version := $(shell cat .python-version)
is_required_python = $1 -V 2>/dev/null | grep -qF 'Python $(required_version).'
base_python = $(or $(shell for p in python3 python$(required_version); do \
	$(call is_required_python,$$p) && echo $$p && break; done),$(error lowres needs Python $(required_version)))
install = $1/bin/python -m pip install --quiet --disable-pip-version-check
# With no NVIDIA GPU, torch's CPU build saves gigabytes. If it is unavailable, the lock file
# installs the default build. $1 is the environment, and $2 the file that pins torch.
install_cpu_torch = @nvidia-smi >/dev/null 2>&1 \
	|| $(install) --no-deps --no-index $$(grep '^torch==' $2) 2>/dev/null \
	|| $(install) --no-deps --retries 0 --index-url https://download.pytorch.org/whl/cpu $$(grep '^torch==' $2) 2>/dev/null \
	|| true

.PHONY: setup setup-pretrained
setup: $(environment)
setup-pretrained: $(pretrained)

.venv/installed-pretrained: requirements/pretrained.txt .venv/installed
	@echo 'Adding the packages for pretrained models'
	$(call install,.venv) -c requirements/lock.txt -r $<
	@touch $@

# fairseq is compiled against what is already installed, or its build would download a second torch.
.venv/installed: requirements/lock.txt requirements/fairseq.txt setup.cfg .python-version
	@echo 'Setting up .venv (a few minutes, once)'
	test -x .venv/bin/pip && $(call is_required_python,$(python)) || $(base_python) -m venv --clear .venv
	$(call install_cpu_torch,.venv,requirements/lock.txt)
	$(call install,.venv) -r requirements/lock.txt
	$(call install,.venv) --no-deps --no-build-isolation --require-hashes -r requirements/fairseq.txt
	PYTHONWARNINGS=ignore $(call install,.venv) --no-deps --no-build-isolation --editable .
	@touch $@
