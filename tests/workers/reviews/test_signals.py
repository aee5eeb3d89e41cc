import numpy as np
import pytest

from benchmarks import datasets
from workers.reviews import ReviewClassifier
from workers.reviews.signals import NEGATIVE, Examples, read_reviews


def read(texts, unit, topics=None, sources=()):
    return read_reviews(texts, unit, topics or {}, lambda: list(sources), ReviewClassifier)


@pytest.fixture
def olist(data):
    return datasets.olist_reviews()["sports_leisure"]


@pytest.mark.parametrize(("bad", "good"), [(3, 17), (20, 180), (50, 50), (180, 20)])
def test_a_placeholder_for_every_text_says_nothing(bad, good):
    unit = np.repeat([0.0, 1.0], [bad, good])
    signals = read(["Ok"] * len(unit), unit)
    assert not (signals.margins[NEGATIVE] > 0).any()
    assert not signals.contradictions(unit).any()


def test_rare_complaints_do_not_contradict_their_stars(olist):
    texts, y = olist
    rows = np.append(np.flatnonzero(y == 0)[:8], np.flatnonzero(y == 1))
    assert read(texts[rows], y[rows]).contradictions(y[rows])[:8].sum() <= 2


def test_a_borrowed_topic_is_not_found_where_it_is_absent(olist):
    texts, y = datasets.never_arrived()
    given = np.r_[:10, -20:0]
    source = Examples.of(texts[10:220], y[10:220])
    praise = olist[0][olist[1] == 1]
    topics = {texts[row]: ["missing"] * y[row] for row in given}
    signals = read(praise, np.ones(len(praise)), topics, [{"missing": source}])
    assert signals.borrowed == ["missing"]
    assert np.mean(signals.margins["missing"] > 0) < 0.04


def test_a_common_topic_is_not_taken_for_a_rare_one(olist):
    texts, _ = olist
    has = np.array(["entreg" in text.lower() for text in texts])
    given = np.append(np.flatnonzero(has)[:10], np.flatnonzero(~has)[:20])
    rows = np.append(np.flatnonzero(has)[10:110], np.flatnonzero(~has)[20:120])
    topics = {texts[row]: ["delivery"] * int(has[row]) for row in given}
    margins = read(texts[rows], np.full(len(rows), 0.5), topics).margins["delivery"]
    assert np.mean(margins > 0) == pytest.approx(0.5, abs=0.15)
