# The targets are defined in recipes/*.mk; `make help` lists them.

.DEFAULT_GOAL := help

include recipes/options.mk recipes/setup.mk
ifeq ($(call given,LANGS),)
  .NOTPARALLEL:
  include recipes/stages.mk recipes/develop.mk recipes/gpu.mk
else
  include recipes/languages.mk
endif

.PHONY: help
help:
	@echo 'make demo                       set up, then run every stage on a generated language'
	@echo 'make test                       set up, then run the tests'
	@echo 'make LANG=mz pretrain finetune  also: data, prepare, backtranslate, evaluate, submission, report, checklist, all'
	@echo '     [DATA=paths] [RECIPE=name] [MINUTES=n] [SEED=n] [SET="key=value ..."] [RUN=directory]'
	@echo '     [TEAM=name] [TESTS=path] [WORDS=path] [GPUS=n|all] [PYTHON=path]'
	@echo '     [INIT_FROM=run] [TRAIN_ON_VALID=1]'
	@echo 'make LANG=all DATA=directory all      one multilingual model of every language in the data'
	@echo 'make LANG=mz RECIPE=indictrans2-lora all      a pretrained translator; also seq2seq-lora MODEL=name'
	@echo 'make LANG=ga RECIPE=llm-interface MODEL=name all      a language model; also: probe, compare'
	@echo 'make -j2 LANGS="mz kh" all      several languages, sharing the cores'
	@echo 'make LANG=kh ablate VARIANTS="name: key=value; ..." [GRID="key=v1,v2; ..."] [UPDATES=n] [SEEDS=n]'
	@echo "make LANG=mz ablate-gpu         the gpu recipe's open comparisons, ten minutes at a time"
	@echo 'make LANG=kh bench              speed beside stock fairseq and Eole'
	@echo 'make bench-gpu [PYTHON=path]    every GPU test and benchmark'
	@echo 'make offline-bundle [PYTHON_VERSION=3.12] [SKIP="torch numpy ..."]   for a host with no network'
	@echo 'make setup | setup-pretrained | lint | docs | lock | test-unit | test-gpu'
