# The contrastive system of Patil et al. (2024): IndicTrans2 with LoRA, a model a direction.
# The paper gives only the values marked "paper". MODEL=ai4bharat/indictrans2-en-indic-1B is larger.
minutes: null
model:
  name: ai4bharat/indictrans2-en-indic-dist-200M
  lora: {rank: 32, alpha: 32, dropout: 0.1}  # paper
  batch_size: 16    # paper
  accumulation: 2   # paper
training:
  patience: 10      # paper
  weight_decay: 0.01
finetune:
  weights: lora
  max_updates: 100000  # paper
  validations: 20      # paper: every 5,000 updates
  learning_rate: 2.0e-4
