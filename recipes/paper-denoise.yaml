# The primary system of Patil et al. (2024), with denoising pretraining and a model a direction.
# The paper gives only the values marked "paper". Every other value, and the optimiser, is ours.
minutes: 240
network:
  layers: 4   # paper
  width: 512  # paper
  ffn: 4096   # paper
  heads: 8    # paper
  pieces: 8000
training: {batch_tokens: 4096, max_epochs: 100}
pretrain: {objective: denoising, share: 0.5, learning_rate: 2.0e-3, dropout: 0.1, validations: 5}
finetune: {share: 0.5, learning_rate: 2.0e-3, dropout: 0.2, validations: 10}
