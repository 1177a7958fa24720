# The stages. Each resumes, or does nothing when its work is done, so each can ask for those before it.

lang = $(call quote,$(or $(language),$(error Give a language, as in: make LANG=mz $(MAKECMDGOALS))))
code = $(shell $(lowres) code $(lang))
# A continued run, like an existing one, takes its language from a run: it needs RUN or LANG.
run_directory = $(or $(call given,RUN),$(if $(call given,INIT_FROM),$(if $(language),,$(call required,RUN,runs/new)))runs/$(code))
lineage = $(call flag,--init-from,INIT_FROM) $(if $(filter-out 0 no false,$(call given,TRAIN_ON_VALID)),--train-on-valid)
run = $(call quote,$(run_directory))
settings = $(call flag,--recipe,RECIPE) $(call flag,--minutes,MINUTES) $(call flag,--seed,SEED) \
	$(call flag,--gpus,GPUS) $(call flag,--model,MODEL) $(changes)
changes = $(foreach setting,$(call given,SET),--set $(call quote,$(setting)))

.PHONY: demo data prepare pretrain backtranslate finetune evaluate submission report checklist all ablate
.PHONY: evaluate-base probe compare

demo: $(environment)
	@$(lowres) demo $(call quote,$(or $(call given,RUN),runs/demo))

data: $(environment)
	@$(lowres) fetch --lang $(lang)

# A submission's TEAM and TESTS are checked before any training.
builds_submission := $(and $(filter all submission,$(MAKECMDGOALS)),$(call given,TESTS))
team = $(call quote,$(or $(call given,TEAM),Team))
# A pretrained model's packages are added only for a recipe or a run that has one.
prepare: $(environment)
	@$(if $(builds_submission),$(lowres) check-submission-inputs --team $(team) $(call flag,--tests,TESTS) \
	  --lang $(lang) --run $(run) $(call flag,--recipe,RECIPE) $(changes))
	@$(if $(pretrained),case "$$($(lowres) kind $(run) $(call flag,--recipe,RECIPE) 2>/dev/null)" in \
	  (translator|language_model) $(MAKE) --no-print-directory -s setup-pretrained;; esac)
	@$(lowres) prepare $(run) $(if $(language),--lang $(lang)) $(settings) $(lineage) \
	  $(call path_flags,--data,$(call given,DATA)) $(call flag,--tests,TESTS) \
	  $(call path_flags,--domain,$(call given,DOMAIN)) $(call path_flags,--words,$(call given,WORDS))

pretrain backtranslate finetune: prepare
	@$(lowres) $@ $(run)

evaluate report checklist: finetune
	@$(lowres) $@ $(run)

evaluate-base: prepare
	@$(lowres) evaluate $(run) --base

model_options = --lang $(lang) --model $(call quote,$(call required,MODEL,HuggingFaceTB/SmolLM2-135M)) \
	$(call path_flags,--data,$(call given,DATA)) $(changes)
probe: $(pretrained)
	@$(lowres) probe $(model_options) --out $(call quote,$(or $(call given,RUN),runs/probe-$(code)))

compare: $(pretrained)
	@$(lowres) compare $(call quote,$(or $(call given,RUN),runs/compare-$(code))) $(model_options) \
	  $(call flag,--tokens,TOKENS) $(call flag,--updates,UPDATES) $(call flag,--recipe,RECIPE)

ifneq ($(filter submission,$(MAKECMDGOALS)),)
  $(if $(call required,TEAM,Acme)$(call required,TESTS,tests.zip),)
endif
submission: finetune
	@$(lowres) submit --team $(team) $(call flag,--tests,TESTS) \
	  --$$($(lowres) category $(run)) $(run) --out $(call quote,$(run_directory)/submission)

# VARIANTS are separated by semicolons: VARIANTS="small: network.layers=3; plain: pretrain.objective=none"
# So are the keys of a GRID: GRID="joint.dropout=0.1,0.3; network.layers=2,3"
ablate: $(environment)
	@$(lowres) ablate $(call quote,$(or $(call given,RUN),runs/ablate-$(code))) --lang $(lang) \
	  $(if $(call given,VARIANTS),--variant $(subst ;,' --variant ',$(call quote,$(call given,VARIANTS)))) \
	  $(if $(call given,GRID),--grid $(subst ;,' --grid ',$(call quote,$(call given,GRID)))) \
	  $(call flag,--updates,UPDATES) $(call flag,--seeds,SEEDS) $(call flag,--recipe,RECIPE) $(changes) \
	  $(call path_flags,--data,$(call given,DATA)) $(call path_flags,--domain,$(call given,DOMAIN))

all: evaluate $(if $(call given,TESTS),submission) report checklist
	@$(if $(call given,TESTS),,echo 'For the zip, add the test sources: make LANG=... submission TEAM=name TESTS=path')
