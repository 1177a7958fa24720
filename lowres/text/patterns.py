"""Regular expressions shared by tokenization, statistics and masking."""

import regex

WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*")

# The danda, the double danda and the Meitei Mayek cheikhei are full stops. U+ABEC and U+ABED,
# which follow the cheikhei in Unicode, are combining marks inside words.
FULL_STOPS = ".।॥꯫"
SENTENCE_END_MARKS = f"{FULL_STOPS}?!"
CLAUSE_END_MARKS = f"{SENTENCE_END_MARKS},;:"
