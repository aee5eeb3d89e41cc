"""From ten known spammers, how many of the 200 suggested accounts are spammers too."""

import numpy as np
import polars as pl

from benchmarks.datasets import DATA
from stream_app.codec.layouts import RATINGS
from stream_app.engine.grading.offline import feed
from stream_app.engine.inspection.associates import AssociatesRequest, associates
from stream_app.engine.state.ledger import Ledger
from stream_app.files.headers import FileOptions
from stream_app.files.reader import read_events
from stream_app.settings import Settings

# The constants were chosen on the seeds up to 60.
_FIRST_SEED = 1_000


def shares_of_spammers(draws):
    folder, ledger = DATA / "amazon-spammers", Ledger(Settings())
    feed(
        ledger, RATINGS, read_events(folder / "ratings.csv.gz", RATINGS, FileOptions(), Settings())
    )
    labels = dict(pl.read_csv(folder / "labels.csv").rows())
    spammers = sorted(user for user, is_spammer in labels.items() if is_spammer)
    for seed in range(_FIRST_SEED, _FIRST_SEED + draws):
        known = np.random.default_rng(seed).choice(spammers, 10, replace=False).tolist()
        found = associates(AssociatesRequest.of(ledger, known, None), 200)
        yield np.mean([labels[one.user_id] for one in found if one.user_id in labels])


if __name__ == "__main__":
    shares = np.array(list(shares_of_spammers(200)))
    print(f"Mean {shares.mean():.1%}, worst {shares.min():.1%}, {np.sum(shares < 0.9)} under 90%")
