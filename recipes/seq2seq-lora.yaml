# The same for any Hugging Face translator, given as MODEL=: NLLB, M2M100, mBART, Marian, T5.
extends: indictrans2-lora
model: {name: null}
finetune: {learning_rate: 5.0e-4}
