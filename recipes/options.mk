# Options count only on make's command line: these names are too common in the environment.
given = $(if $(filter command line,$(origin $1)),$(value $1))
quote = '$(subst ','\'',$1)'
flag = $(if $(call given,$2),$1 $(call quote,$(call given,$2)))
required = $(or $(call given,$1),$(error Give $1, as in: make $1=$2 $(MAKECMDGOALS)))
# Several paths are separated by spaces, but one path may also hold them.
is_one_path = $(shell test -e $(call quote,$1) && echo yes)
path_flags = $(if $(call is_one_path,$2),$1 $(call quote,$2),$(foreach path,$2,$1 $(call quote,$(path))))
unexport GRID INIT_FROM TRAIN_ON_VALID
unexport DATA DOMAIN GPUS LANGS MINUTES MODEL RECIPE RUN SEED SEEDS SET TEAM TESTS TOKENS UPDATES VARIANTS WORDS

# LANG is also the locale, which child processes get back as it was when make started.
language := $(call given,LANG)
ifneq ($(language),)
  unexport LANG
  locale := $(shell printenv LANG || tr '\0' '\n' 2>/dev/null </proc/$$PPID/environ | sed -n 's/^LANG=//p')
  override LANG := $(locale)
  ifneq ($(locale),)
    export LANG
  endif
endif
