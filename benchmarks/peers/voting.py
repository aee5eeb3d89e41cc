"""`pref_voting`'s Ranked Pairs on each members by candidates array. Lower ranks are better."""

import json
import sys
import time

import numpy as np
from pref_voting.margin_based_methods import ranked_pairs_tb
from pref_voting.profiles import Profile
from pref_voting.profiles_with_ties import ProfileWithTies


def solve(ranks, whole):
    left, order = list(range(ranks.shape[1])), []
    started = time.perf_counter()
    if all(len(set(row)) == len(row) for row in ranks.tolist()):
        profile = Profile(np.argsort(ranks, axis=1).tolist())
    else:
        rows, counts = np.unique(ranks, axis=0, return_counts=True)
        profile = ProfileWithTies([dict(enumerate(r)) for r in rows.tolist()], counts.tolist())
    while left and (whole or not order):
        order += ranked_pairs_tb(profile, curr_cands=left)
        left.remove(order[-1])
    return {"seconds": time.perf_counter() - started, "order": [int(c) for c in order]}


solve(np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]]), True)  # It compiles on first use too.
given = np.load(sys.argv[1])
print(json.dumps({name: solve(given[name], given[name].shape[1] <= 30) for name in given}))
