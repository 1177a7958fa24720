"""Sentence pairs for the readers' tests, with the cells that table libraries tend to alter."""

PAIRS = [
    ("The boy went to the market, and came back.", "U khynnah u la leit sha ïew, bad u la wan."),
    ('"Come here," she said to the child.', '"Wan hangne," ka la ong ïa i khunlung.'),
    ("What is the name of your village?", "Kaei ka kyrteng ka shnong jong phi?"),
    ("They have rice; we have fish.", "Ki don u khaw; ngi don ka dohkha."),
    ("NA", "None"),
    ("007", "1.10"),
    ("It will rain by the evening.", "Un slap janmiet."),
]
ENGLISH_LINES = [english for english, _ in PAIRS]
KHASI_LINES = [khasi for _, khasi in PAIRS]
SENTENCE_PAIRS = [pair for pair in PAIRS if " " in pair[0]]
SENTENCES = [english for english, _ in SENTENCE_PAIRS]
