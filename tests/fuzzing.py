"""Good text, damaged in a few places. Set FUZZING_EXAMPLES for a longer search."""

import os

from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZING_EXAMPLES", 60))
NUMBERS = ["0", "-9", "1,5", "1e999", "1e300", "1e-300", "nan", "inf", str(10**12), "9" * 400, "9" * 5000]
WORDS = ["", "NA", "a", "IID", "\u00b2", "\u0663", "\ufeff", *" \t\n\r,;|\"'#.\0"]


@st.composite
def damaged(draw, texts, words):
    """The bytes of one of `texts`, with up to four stretches replaced by `words` or by awkward text."""
    content = draw(st.sampled_from(texts)).encode()
    pieces = st.sampled_from([*(word.encode() for word in [*words, *WORDS, *NUMBERS]), b"\xff"])
    for _ in range(draw(st.integers(1, 4))):
        start, length = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 2, 5, 99]))
        content = content[:start] + draw(pieces) + content[start + length :]
    return content
