"""Measure the cap for defects on Olist's sellers, at the start of each quarter."""

from argparse import Namespace

import numpy as np

from benchmarks import datasets
from stream_app.cli.evaluate import sales_of
from stream_app.cli.inputs import read_ledger
from stream_app.engine.state.copying import copy_ratings
from stream_app.engine.state.views import canonical_views
from stream_app.settings import Settings
from workers.evaluation.orders import later_orders, quarters
from workers.evaluation.sample import Sample


def olist():
    """Its ratings and its orders, as one category."""
    folder = datasets.DATA / "olist"
    files = {"file": folder / "ratings.csv.gz", "transactions": folder / "transactions.csv.gz"}
    options = dict.fromkeys(("catalog", "category", "dates", "skip_bad_rows"))
    ledger = read_ledger(Namespace(**files, **options, columns=(), rename=()), Settings())
    [view] = canonical_views(copy_ratings(ledger, np.ones(len(ledger.services), bool)), Settings())
    ratings = view.ratings
    sample = Sample(ratings.user, ratings.service, ratings.score, ratings.day, ratings.verified)
    return sample, sales_of(ledger, view)


if __name__ == "__main__":
    data = olist()
    for quarter in quarters(*data):
        capped = quarter.is_capped
        print(
            f"{capped.sum()} capped, {(capped & quarter.is_firm).sum()} of {quarter.is_firm.sum()} "
            f"firm sellers. They had {quarter.orders[capped].sum():.0f} orders in the next quarter."
        )
    for measure in later_orders(*data):
        print(measure.case, measure.method, round(measure.value, 4))
