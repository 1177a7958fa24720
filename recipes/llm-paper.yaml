# The settings of Tran et al. (2024), for six 80 GB GPUs. Never run at this size.
extends: llm-interface
model:
  name: meta-llama/Llama-2-13b-hf
  new_tokens: 10000
  probe: paper
  sequence_tokens: 4096
  # 2 x 8 x 6 workers: 96 sequences an update.
  batch_size: 2
  accumulation: 8
  shard: true
training: {workers: 6, checkpoint_seconds: 1800}
