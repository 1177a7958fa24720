# The same system, but a causal language model is pretrained and initialises the decoder.
extends: paper-denoise
pretrain: {objective: causal_lm}
