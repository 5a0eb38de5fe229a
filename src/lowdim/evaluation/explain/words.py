"""Free text: the words that each row holds, and the rows that are typical of a group."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from lowdim.core.types import Array, Sparse

# scikit-learn's list also holds words that can be a text's subject.
_SUBJECTS = "amount back bill bottom call cry detail empty fire front interest mill name system top"
STOP_WORDS = frozenset(ENGLISH_STOP_WORDS - set(_SUBJECTS.split()))
_BETWEEN_WORDS = r"[^\pL\pM\pN_']+"
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff]+)")  # Chinese and Japanese
_TYPICAL_ROWS, _TRIED_ROWS = 3, 1000  # of a group; more are tried, as texts may repeat


def word_indicators(texts: Sequence[str]) -> tuple[Sparse, list[str]]:
    """A matrix of 0 and 1 with a column for each word, in alphabetical order, and the words."""
    cells = pa.array([text.encode(errors="replace") for text in texts], pa.large_string())
    cells = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(cells, "NFKC")), "’", "'")
    split = pc.split_pattern_regex(cells, _BETWEEN_WORDS)
    tokens = pc.list_flatten(split).dictionary_encode()
    spelled = [_words(token) for token in tokens.dictionary.to_pylist()]
    words = sorted({word for some in spelled for word in some})
    places = {word: place for place, word in enumerate(words)}
    holds_token = _incidence(split.offsets.to_numpy(), tokens.indices.to_numpy(), len(spelled))
    gives_word = _incidence(
        np.cumsum([0, *map(len, spelled)]),
        np.array([places[word] for some in spelled for word in some], int),
        len(words),
    )
    return (holds_token @ gives_word).tocsc(), words


def are_phrases(texts: Sequence[str]) -> bool:
    """Whether texts have two words or more on average, as titles do and identifiers do not."""
    unspaced = sum(len(run) for text in texts for run in _UNSPACED.findall(text))
    return sum(len(text.split()) for text in texts) + unspaced / 4 >= 2 * len(texts) > 0


def _words(token: str) -> list[str]:
    """The words of a token. Scripts without spaces give each pair of adjacent characters."""
    token = token.strip("'_").removesuffix("'s")
    if token.isascii() or len(pieces := _UNSPACED.split(token)) == 1:
        return [token] if token not in STOP_WORDS and any(map(str.isalpha, token)) else []
    pairs = [run[i : i + 2] for run in pieces[1::2] for i in range(max(len(run) - 1, 1))]
    return pairs + [word for piece in pieces[::2] for word in _words(piece)]


def _incidence(indptr: Array, indices: Array, width: int) -> Sparse:
    return sp.csr_array((np.ones(len(indices), bool), indices, indptr), (len(indptr) - 1, width))


class TypicalRows:
    """A search for the texts that are most like a group's, and unlike the other rows'."""

    def __init__(self, indicators: Sparse, texts: Sequence[str]) -> None:
        rarity = np.log(len(texts) / np.diff(indicators.indptr))
        self._tfidf = normalize(sp.csr_array(indicators * rarity))
        self._texts = texts

    def find(self, inside: Array, outside: Array) -> dict[int, str]:
        """The rows with the greatest cosine to the difference of two masks' mean TF-IDF vectors."""
        rows = np.flatnonzero(inside)
        own = self._tfidf[rows]
        direction = own.mean(axis=0) - outside @ self._tfidf / outside.sum()
        likeness, found = own @ direction, dict[str, int]()
        for i in np.argsort(-likeness, kind="stable")[:_TRIED_ROWS]:
            if likeness[i] > 0 and len(found) < _TYPICAL_ROWS:
                found.setdefault(self._texts[rows[i]], int(rows[i]))
        return {row: text for text, row in found.items()}
