"""List the names of the methods that a user can choose between.

The settings and the command line's help read these lists, so this module imports nothing heavy.
"""

from typing import Literal

BaselineRule = Literal["average", "bayesian", "sum", "beta"]
GradingMethod = Literal["consensus", "smst", BaselineRule]
ProfileMethod = Literal["ordinal", "dst"]
TextMethod = Literal["default", "tl-svm"]
RecommenderMethod = Literal["default", "paper"]
