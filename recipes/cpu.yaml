# A laptop: 4+4 layers of width 256, or 128 if the minutes are too few to train that.
minutes: 30
network: {pieces: auto, layers: 4, width: auto, ffn: 1024, heads: 4}
training: {batch_tokens: auto}
# Pairs per real pair: placeholders, clauses, loanwords, and glossed monolingual sentences.
extra: {carry: 0.4, short: 0.3, loans: 0.2, gloss: 1}
# Shares of the minutes. One model learns both directions, and is then fine-tuned on each.
pretrain: {objective: denoising, share: 0.02, learning_rate: 3.0e-3, dropout: 0, validations: 1}
joint: {share: 0.95, learning_rate: 5.0e-3, dropout: auto, guidance: 1, validations: 3}
finetune: {share: 0.03, learning_rate: 5.0e-4, dropout: auto, validations: 1}
decoding: {repetition_penalty: 1.05, adequacy: true}
