"""However a reply is cut into pieces, its secrets are redacted and its links made inert as in the whole."""

from itertools import pairwise

from gate.test_inert import ALLOWED, PARTS, check_rendering
from hypothesis import given
from hypothesis import strategies as st

from lockgate.core.redaction.pieces import RedactedPieces
from lockgate.core.redaction.redactor import Redactor, forms_of
from lockgate.gate.links.inert import InertPieces, inert
from lockgate.gate.replies import ReplyPieces

from support.keys import PEM, PROVIDER_KEY, VALUE
from support.properties import fuzzed

REDACTOR = Redactor({}).knowing({VALUE: "smtp"})
SECRETS = [*sorted(forms_of(VALUE)), VALUE[:6], PROVIDER_KEY, PROVIDER_KEY[:8], PEM, PEM[:60], "eyJ", "-----BEGIN "]
MARKUP = st.sampled_from(PARTS)


@fuzzed(80)
@given(st.lists(MARKUP | st.sampled_from(SECRETS) | st.characters(), max_size=14), st.lists(st.integers(1, 20)))
def test_a_stream_shows_what_the_whole_reply_would(parts, sizes):
    text, cuts = "".join(parts), [0]
    while sizes and cuts[-1] < len(text):
        cuts.append(cuts[-1] + sizes[len(cuts) % len(sizes)])
    pieces = ReplyPieces(RedactedPieces(lambda: REDACTOR), InertPieces(ALLOWED))
    shown = [safe for start, end in pairwise([*cuts, None]) for safe in pieces.feed(text[start:end])] + pieces.end()
    assert "".join(shown) == inert(REDACTOR(text), ALLOWED)
    assert VALUE not in "".join(shown)


@fuzzed(100)
@given(st.lists(MARKUP, max_size=24))
def test_nothing_loads_or_links_that_is_not_allowed(parts):
    check_rendering("".join(parts))
