import numpy as np
import polars as pl

from stream_app.engine.tables.interning import Ids


def test_ids_get_the_codes_that_a_dict_would_give():
    random, ids, known = np.random.default_rng(0), Ids(), {}
    for size in random.integers(1, 3000, 40):
        categories = random.integers(0, 3, size)
        names = [f"{'a long prefix ' * (n % 2)}{n}\0\n🙂" for n in random.integers(0, 9000, size)]
        codes = ids.intern(categories, pl.Series(names))
        pairs = zip(categories.tolist(), names, strict=True)
        assert codes.tolist() == [known.setdefault(pair, len(known)) for pair in pairs]
    assert list(zip(ids.category, ids.names(np.arange(len(ids))), strict=True)) == list(known)


def test_a_missing_id_stays_missing():
    ids = Ids()
    for names in ([None], ["a", None]):
        codes = ids.intern(np.zeros(len(names), np.int32), pl.Series(names, dtype=pl.String))
        assert ids.names(codes).to_list() == names
