# Several languages, each a make of its own with its share of the cores: make -j2 LANGS="mz kh" all

languages := $(sort $(call given,LANGS))
language_targets := $(addprefix language-,$(languages))
root = $(call quote,$(or $(call given,RUN),runs))
# The run directory of the language $1, as a word for the shell.
language_run = $(root)/"$$($(lowres) code $(call quote,$1))"
# Plain -j sets no limit.
jobs = $(if $(filter -j%,$(MAKEFLAGS)),$(or $(patsubst -j%,%,$(lastword $(filter -j%,$(MAKEFLAGS)))),$(words $(languages))),1)
concurrent_jobs = $(words $(wordlist 1,$(jobs),$(languages)))
stages := data prepare pretrain backtranslate finetune evaluate submission report checklist all

ifneq ($(filter submission,$(MAKECMDGOALS)),)
  $(if $(call required,TEAM,Acme)$(call required,TESTS,tests.zip),)
endif
# All languages share one zip, so their own makes stop short of a submission.
builds_submission := $(and $(filter all submission,$(MAKECMDGOALS)),$(call given,TESTS))
submission_options = --team $(call quote,$(or $(call given,TEAM),Team)) $(call flag,--tests,TESTS)
language_goals := $(MAKECMDGOALS)
ifneq ($(builds_submission),)
  language_goals := $(patsubst all,evaluate report checklist,$(patsubst submission,evaluate,$(MAKECMDGOALS)))
endif

.PHONY: $(stages) $(language_targets) submission-inputs shared-submission
$(stages): $(language_targets)
	@:

all submission: $(if $(builds_submission),shared-submission)

$(language_targets): language-%: $(environment) $(if $(builds_submission),submission-inputs)
	@OMP_NUM_THREADS=$$($(lowres) threads $(concurrent_jobs)) $(MAKE) --no-print-directory LANGS= LANG=$(call quote,$*) \
	  RUN=$(call language_run,$*) $(language_goals)

submission-inputs: $(environment)
	@$(foreach name,$(languages),$(lowres) check-submission-inputs $(submission_options) --lang $(call quote,$(name)) \
	  --run $(call language_run,$(name)) $(call flag,--recipe,RECIPE) \
	  $(foreach setting,$(call given,SET),--set $(call quote,$(setting))) &&) :

shared-submission: $(language_targets)
	@$(lowres) submit $(submission_options) --out $(root)/submission \
	  $(foreach name,$(languages),--best $(call language_run,$(name)))
