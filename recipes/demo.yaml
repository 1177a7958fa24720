# The generated language of `lowres demo`: a toy model with fixed update counts.
language: {code: demo, name: the made-up demo language, script: Bengali}
network: {pieces: 1200, layers: 2, width: 96, ffn: 256, heads: 4}
training: {batch_tokens: 1024}
pretrain: {objective: denoising, updates: 60, learning_rate: 5.0e-3, dropout: 0, validations: 1}
joint: {updates: 500, learning_rate: 5.0e-3, dropout: 0, validations: 4}
finetune: {updates: 40, learning_rate: 5.0e-4, dropout: 0, validations: 1}
