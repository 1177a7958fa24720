# One A100: 4+4 layers, about 33M parameters. Extrapolated from the cpu recipe, and never run to its end.
minutes: 60
network: {pieces: auto, layers: 4, width: 512, ffn: auto, heads: 8}
training: {batch_tokens: 8192, max_epochs: 100}
extra: {carry: 0.4, short: 0.3, loans: 0.2, gloss: 1, gloss_sentences: 150000}
pretrain: {objective: denoising, share: 0.15, learning_rate: 2.0e-3, dropout: 0.1, validations: 3}
joint: {share: 0.35, learning_rate: 3.0e-3, dropout: 0.2, r_drop: 1, guidance: 1, validations: 8}
# These rounds also take the time that max_epochs denies the other phases.
backtranslate:
  share: 0.47
  rounds: 2
  methods: [back, diversify]
  sentences: 200000
  synthetic: 3
  min_coverage: 0.3
  learning_rate: 2.0e-3
  dropout: 0.2
  r_drop: 1
  validations: 4
finetune: {share: 0.03, learning_rate: 3.0e-4, dropout: 0.3, r_drop: 1, validations: 3}
decoding: {repetition_penalty: 1.05, adequacy: true}
