"""Say why a service has its grade, in sentences that support staff can read to its owner."""

import polars as pl

from workers.grading.model import GRADES

# The words for each step, when it raises the score and when it lowers it.
_STEPS = {
    "repeat_raters": ("for counting each rater once",) * 2,
    "thin_evidence": ("for thin evidence (towards the category's average)",) * 2,
    "harshness": ("for harsh raters", "for lenient raters"),
    "age": ("for better recent ratings", "for worse recent ratings"),
    "unproven_raters": ("for raters with no history or purchase",) * 2,
    "doubt": ("for suspect or blocked ratings",) * 2,
}
_WHOSE = "from verified buyers or regular raters"
STEPS = tuple(_STEPS)
BORDERS = tuple(f"border_{number}" for number in range(1, GRADES))
IS_AT_CAP = (pl.col("at_most") <= pl.col("grade")).fill_null(False)
"""Whether its orders or a rule keep the grade from rising, whatever its ratings."""


def summary() -> pl.Expr:
    """From the columns of the records and of their explanations. A null sentence is left out."""
    count, source = pl.col("ratings"), pl.col("source")
    average = (
        pl.when(count == 1)
        .then(pl.format("Its one rating is {}.", _figure(pl.col("average"))))
        .when(count > 1)
        .then(pl.format("Its {} ratings average {}.", count, _figure(pl.col("average"))))
        .otherwise(pl.lit("It has no ratings yet."))
    )
    basis = (
        pl.when(source == "consensus")
        .then(_joined(_provisional(), _tier(), _contest(), pl.when(~IS_AT_CAP).then(_remedy())))
        .when(source == "profile")
        .then(
            pl.lit("The grade comes from its profile of orders and measures, not from the score.")
        )
        .when(source == "prior")
        .then(pl.lit("Until there is more to go on, it starts from the typical grade."))
        .otherwise(pl.format("The grade comes from the {} method.", source))
    )
    opening = pl.format(f"Grade {{}} of {GRADES}.", "grade")
    return _joined(opening, average, _steps(), basis, pl.col("cap_reasons"))


def _steps() -> pl.Expr:
    """Rounded so that they add up as they are shown."""
    so_far, parts = pl.col("average"), []
    for name, (up, down) in _STEPS.items():
        after = pl.col("score") if name == STEPS[-1] else so_far + pl.col(name)
        step = after.round(2) - so_far.round(2)
        parts.append(
            pl.when(step > 0)
            .then(pl.format(f"+{{}} {up}", _figure(step)))
            .when(step < 0)
            .then(pl.format(f"{{}} {down}", _figure(step)))
        )
        so_far = after
    listed, score = (
        pl.concat_str(parts, separator=", ", ignore_nulls=True),
        _figure(pl.col("score")),
    )
    return pl.when(pl.col("tier").is_not_null()).then(
        pl.when(listed == "")
        .then(pl.format("Its score is {}.", score))
        .otherwise(pl.format("With {}, its score is {}.", listed, score))
    )


def _tier() -> pl.Expr:
    tier, said = pl.col("tier"), pl.format("is below {}", _figure(pl.col(BORDERS[0])))
    for grade, lower in enumerate(BORDERS, 2):
        span = pl.format("starts at {}", _figure(pl.col(lower)))
        if grade < GRADES:
            upper = _figure(pl.col(BORDERS[grade - 1]))
            span = pl.format("runs from {} to {}", _figure(pl.col(lower)), upper)
        said = pl.when(tier == grade).then(span).otherwise(said)
    upper = pl.concat_list(BORDERS).list.get(tier - 1, null_on_oob=True)
    is_close = ~pl.col("provisional") & (pl.col("score").round(2) == upper.round(2))
    close = pl.when(is_close).then(pl.lit("Its score is just short of that."))
    return _joined(pl.format("In this category grade {} {}.", tier, said), close)


def _provisional() -> pl.Expr:
    words = (
        "Too few of its ratings count for a firm grade. The score could lie anywhere from {} to "
        "{}, so for now it gets the most typical grade in that range."
    )
    return pl.when("provisional").then(
        pl.format(words, _figure(pl.col("low")), _figure(pl.col("high")))
    )


def _contest() -> pl.Expr:
    if_true = _figure(pl.col("contested_score"))
    return (
        pl.when(pl.col("capped_by") == "contested")
        .then(
            pl.format(
                "Some complaints are in doubt. If true they make the score {}, so it has grade {} "
                "until a moderator rules on them or later ratings tell.",
                if_true,
                "grade",
            )
        )
        .when("contested")
        .then(pl.format("Some complaints are in doubt. If true they make the score {}.", if_true))
    )


def _remedy() -> pl.Expr:
    needed = pl.col("ratings_to_next_grade")
    return (
        pl.when(needed == 1)
        .then(pl.lit(f"One more top score {_WHOSE} would probably raise the grade."))
        .when(needed > 1)
        .then(pl.format(f"About {{}} more top scores {_WHOSE} would raise the grade.", needed))
        .when(pl.col("grade") == GRADES)
        .then(pl.lit("That is the best grade."))
        .otherwise(pl.lit("No score would raise it while the services here differ so little."))
    )


def _figure(value: pl.Expr) -> pl.Expr:
    return value.round(2).cast(pl.Decimal(scale=2), strict=False).cast(pl.String)


def _joined(*sentences: pl.Expr) -> pl.Expr:
    return pl.concat_str(sentences, separator=" ", ignore_nulls=True)
