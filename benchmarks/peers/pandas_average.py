"""Read a CSV file of ratings, and write each service's average. Argument: FILE."""

import sys

import pandas as pd

pd.read_csv(sys.argv[1]).groupby(["category", "service_id"])["score"].mean().to_csv(sys.stdout)
