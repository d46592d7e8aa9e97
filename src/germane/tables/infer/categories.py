"""Which spellings are one category, and which of them is the usual one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import polars as pl

from germane.schema import ColumnSchema
from germane.schema.spellings import TRUTH, are_answers, is_missing, key_of, tidy

# Past this many, further categories are taken as written.
MOST_SPELLINGS = 5_000


def commonest_spellings(sample: pl.Series) -> tuple[list[str], list[tuple[str, str]]]:
    """The usual spellings in a sample of texts, and the pairs among them that look alike."""
    counts: Counter[str] = Counter()
    for written, count in sample.drop_nulls().rename("text").value_counts().iter_rows():
        if not is_missing(text := tidy(written)):
            counts[text] += count
    meaning = _meaning_among(counts)
    first: dict[object, str] = {}
    alike = []
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual = first.setdefault(meaning(text), text)
        is_code = text != usual and len(text) <= 2 and text.isalpha() and not are_answers(counts)
        if is_code and 10 * counts[text] > counts[usual]:
            # Too common for a slip, and case matters in short codes: AA, Aa and aa.
            alike.append((usual, text))
    return [*first.values(), *(text for _, text in alike)], alike


def with_spellings(schema: ColumnSchema, texts: Iterable[str]) -> ColumnSchema:
    """`schema`, with those of `texts` that are new categories. The first spelling prevails."""
    meaning = str if schema.verbatim else _meaning_among(schema.spellings)
    usual = set(map(meaning, schema.spellings))
    spellings = list(schema.spellings)
    for text in map(tidy, texts):
        if len(spellings) >= MOST_SPELLINGS:
            break
        if meaning(text) not in usual and schema.read("", text) is not None:
            usual.add(meaning(text))
            spellings.append(text)
    return replace(schema, spellings=tuple(spellings))


def _meaning_among(texts: Collection[str]) -> Callable[[str], object]:
    """Single letters alone may be codes: f, n and y need not mean false, no and yes."""
    is_truth = are_answers(texts) and any(len(key_of(text)) > 1 for text in texts)
    return (lambda text: TRUTH.get(key := key_of(text), key)) if is_truth else key_of
