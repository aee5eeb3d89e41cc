"""`implicit`'s ALS: fit, and ten services for every user, for each setting given."""

import json
import sys
import time

import numpy as np
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

given = np.load(sys.argv[1])
rated = csr_matrix((given["value"], (given["user"], given["service"])), tuple(given["shape"]))
threadpool_limits(1, "blas")  # As its docs advise: it has threads of its own.
results = []
for factors, regularization, alpha in given["settings"]:
    started = time.perf_counter()
    model = AlternatingLeastSquares(int(factors), regularization, alpha, random_state=0)
    model.fit(rated, show_progress=False)
    lists, _ = model.recommend(np.arange(rated.shape[0]), rated, 10)
    results.append({"seconds": time.perf_counter() - started, "lists": lists.tolist()})
print(json.dumps(results))
