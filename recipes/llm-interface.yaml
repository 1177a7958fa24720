# Tran et al. (2024) for any causal language model, given as MODEL=, in batches that suit one device.
minutes: null
model: {kind: language_model, new_tokens: 2000, sequence_tokens: 128, batch_size: 8, accumulation: 1}
training: {weight_decay: 0.01, label_smoothing: 0, patience: 2}
pretrain: {objective: causal_lm, weights: interface, share: 0.4, epochs: 2, learning_rate: 1.0e-4, validations: 4}
# For adapters, the paper has finetune.weights=lora with finetune.learning_rate=1e-3.
finetune: {weights: all, share: 0.6, epochs: 10, learning_rate: 1.0e-4, validations: 10}
decoding: {beam: 1}
