"""The words of a query that carry the question and not its subject."""

from .query import Piece

_SHORTEST_SENTENCE = 5  # Words.
_STOP_WORDS = """
    a about after again all also although am an and any are as at back be because been before being both but by can
    could did do does doing done during each ever for from get gets getting got had happen happened happens has have
    how i if in instead into is it its just know last made make me my never no not of off on once one or other our out
    over rather really remember said should so some something still such than that the their them then there these they
    thing this those through time to too try up us very was way we were what when where which while who why will with
    would you your
"""
# In a sentence these only frame the matter. Among a few keywords they may name it: `better auth`, `take screenshot`.
_FRAMING_WORDS = """
    across actually agreed already always another anything around asked asking bad best better between came cannot
    come complained concluded decide decided decision discuss discussed discussing even everything figure figured gave
    give given gives going good here idea ideas inside keeps kept less like look looked lot making many maybe mentioned
    might mine more most much must need needed needs nice nicer nothing now only ours own please say says seemed
    seems since somehow someone stuff take takes taking talked tell things think thought told took tried trying ugly
    until use used uses using want wanted weird went whether whole whose within without wondered yet
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
FRAMING_WORDS = frozenset(_FRAMING_WORDS.split())
_CONTRACTED = ("t", "s", "d", "m", "ve", "re", "ll")


def telling(pieces: list[Piece]) -> list[Piece]:
    """Pick the pieces that name the subject. A query of stop words alone is taken whole."""
    kept = [piece for piece in pieces if not is_stop_word(piece)] or pieces
    subject = [piece for piece in kept if piece.is_strict or " ".join(piece.term.tokens) not in FRAMING_WORDS]
    return subject if len(pieces) >= _SHORTEST_SENTENCE and subject else kept


def is_stop_word(piece: Piece) -> bool:
    if piece.is_strict:
        return False
    word, *rest = piece.term.tokens
    if not rest:
        return word in STOP_WORDS
    is_contraction = rest[-1] in _CONTRACTED and len(rest) == 1 and ("'" in piece.typed or "’" in piece.typed)
    return is_contraction and (word in STOP_WORDS or rest == ["t"])
