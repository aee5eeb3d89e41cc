import numpy as np
import polars as pl

from stream_app.engine.tables.texts import Texts


def test_texts_behave_as_a_dict_and_a_copy_keeps_what_is_released():
    random, texts, kept = np.random.default_rng(0), Texts(), {}
    for step in range(60):
        new = [f"text {step} {n} é" if n % 5 else None for n in range(random.integers(2_000))]
        numbers = texts.add(pl.Series(new, dtype=pl.String))
        kept |= {n: text for n, text in zip(numbers.tolist(), new, strict=True) if text}
        asked, before = random.permutation([*kept, -1]), texts.copy()
        expected = [kept.get(number) for number in asked]
        assert texts.get(asked).to_list() == expected
        gone = asked[: random.integers(len(asked) + 1)]
        texts.release(gone, at_once=step % 3 == 0)
        kept = {number: kept[number] for number in asked[len(gone) :].tolist() if number >= 0}
        assert before.get(asked).to_list() == expected
        assert sum(len(page.texts) for page in texts._pages) <= 2 * len(kept)
