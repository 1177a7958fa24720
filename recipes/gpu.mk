# GPU hosts, which often have no network and an older Python.

.PHONY: ablate-gpu bench-gpu offline-bundle

# Without DATA it uses a generated language, so it needs no network.
bench-gpu: $(pretrained)
	@$(python) -m benchmarks --part gpu --rounds 1 --lang $(call quote,$(or $(language),kha)) \
	  --eole $(eole)/bin/eole $(call path_flags,--data,$(call given,DATA)) $(call given,BENCH)

gpu_variants := no-r-drop: joint.r_drop=0 backtranslate.r_drop=0 finetune.r_drop=0; \
  no-back-translation: backtranslate.share=0; no-pretraining: pretrain.objective=none; \
  no-gloss: extra.gloss=0; no-adequacy: decoding.adequacy=false; \
  token-dropout: joint.token_dropout=0.1 backtranslate.token_dropout=0.1; \
  bpe-dropout: joint.subword_dropout=0.1 backtranslate.subword_dropout=0.1; \
  weight-decay: training.weight_decay=0.3; averaging: joint.average=0.2 backtranslate.average=0.2
# SIGINT saves the current model, so that repeating the command continues the study.
ablate-gpu: $(environment)
	@timeout --signal=INT 570 $(MAKE) -s ablate RECIPE=gpu SEEDS=$(or $(call given,SEEDS),1) \
	  UPDATES=$(or $(call given,UPDATES),20000) VARIANTS='$(gpu_variants)' \
	  || { test $$? = 124 && echo 'Not finished: repeat this command.'; }

bundle_cache := $(or $(call given,BUNDLE_CACHE),.venv/offline-bundle)
offline-bundle: $(environment)
	@$(python) -m lowres.experiments.offline_bundle --cache $(call quote,$(bundle_cache)) \
	  --python-version $(call quote,$(or $(call given,PYTHON_VERSION),3.12)) \
	  --skip $(or $(call given,SKIP),torch numpy) --extras $(call given,EXTRAS) \
	  --out $(call quote,$(or $(call given,BUNDLE),dist/lowres-offline.pyz))
