"""What people and tools call their columns. The names are in the form of ``plain_name``."""

import re
from unicodedata import normalize

# In order of precedence: beside source and target, start and end are times.
END_PAIRS = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("head", "tail"),
    ("u", "v"),
    ("start", "end"),
)
SOURCE = tuple(source for source, _ in END_PAIRS)
TARGET = (*(target for _, target in END_PAIRS), "dest", "destination")
NODE = ("id", "node", "vertex", "entity", "name", "user", "item")
USER = ("user", "uid", "customer", "reviewer", "visitor", "listener", "buyer", "author", "actor")
ITEM = (
    *("item", "iid", "movie", "film", "product", "book", "isbn", "asin", "song", "track"),
    *("artist", "game", "anime", "business", "article", "paper", "video", "venue", "recipe"),
    *("stockcode", "sku", "productcode", "itemcode"),
)
WEIGHT = ("weight", "weights", "edgeweight", "w")
RATING = ("rating", "ratings", "stars", "score", "overall")
LABEL = ("label", "sign", "like", "liked", "click", "clicked", "truth", "target", "y")
DECISION = (
    *("decision", "decided", "prediction", "predicted", "pred", "ypred", "yhat", "approved"),
    *("accepted", "selected", "hired", "admitted", "granted", "flagged"),
)
SCORE = ("score", "probability", "prob", "proba", "yscore", "yprob", "yproba", "logit", "risk")
RANK = ("rank", "position", "pos", "place", "order", "slot")
SUGGESTION = ("recommendation", "recommendations", "rec", "recs", "suggestion", "suggestions")
TIME = (
    *("time", "timestamp", "ts", "t", "date", "datetime", "year", "unixtime", "unixts"),
    *("since", "created", "createdat", "timeset"),
)

_TYPE = r"(?i):(int|long|float|double|boolean|byte|short|char|string|id|date\w*|token)(\[\]|_seq)?$"


def loose(name: str) -> str:
    return normalize("NFKC", name).strip().casefold()


def without_type(name: str) -> str:
    """Neo4j writes ``weight:float`` and ``:START_ID(Person)``, and RecBole ``user_id:token``."""
    name = re.sub(r"(?i)(?<=id)\([^()]*\)$", "", name)
    return re.sub(_TYPE, "", name) or name


def plain_name(name: str) -> str:
    """``'# Source_Id'`` and ``'source'`` name the same thing."""
    letters = re.sub(r"[\W_]", "", without_type(name).casefold())
    return (
        letters if letters in USER + ITEM else re.sub(r"(?<=.)(node)?(id)?$", "", letters, count=1)
    )


def stem(name: str) -> str:
    """``user1`` and ``user_b`` are both users."""
    return plain_name(re.sub(r"[12]$|[_ .][abAB]$|(?<=[a-z])[AB]$", "", name))


def is_called(name: str, usual: tuple[str, ...]) -> bool:
    """By the whole name or by one of its words, as ``credit_score`` is a score."""
    return not {plain_name(name), *_words(name)}.isdisjoint(usual)


def first_word(name: str) -> str:
    return "".join(_words(name)[:1])


def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", without_type(name))]


def is_key_name(name: str) -> bool:
    """``id``, ``person_id``, ``personId`` or Neo4j's ``person:ID(People)``."""
    return bool(re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", without_type(name)) or ":ID" in name)


def is_index_name(name: str, place: int) -> bool:
    """What pandas, R, readr and Spark call row labels, also after a round trip."""
    if re.fullmatch(r"(?i)unnamed: ?0([._]\d+)*|__index_level_\d+__", name):
        return True
    return place < 3 and bool(re.fullmatch(r"(?i)|index|level_0|\.\.\.\d|(?-i:X)|_c0", name))


def number_pattern(name: str) -> str:
    """The same for ``x1`` and ``x20``."""
    return re.sub(r"\d+", "0", name)
