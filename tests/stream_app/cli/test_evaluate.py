import json

import numpy as np
import pytest

from tests.shops import reviews, shops
from workers.evaluation import experiments
from workers.evaluation.attacks import STANDARD
from workers.grading.methods import METHODS


def test_it_measures_every_method_and_writes_a_report_that_stands_alone(cli, data, tmp_path):
    source, report = tmp_path / "<b>ratings.csv", tmp_path / "report.html"
    source.write_bytes((data / "restaurants" / "rating_final.csv").read_bytes())
    status, output = cli("evaluate", source, "--scale=0:2", "--report", report, "--format=json")
    assert status == 0
    values = {(m["experiment"], m["case"], m["method"]): m["value"] for m in json.loads(output)}
    for method in METHODS:
        assert 0.4 < values[experiments.ACCURACY, "pairs in order, held out", method] < 0.8
        assert values[experiments.BY_BRIBES, "100", method] >= 0
    for attack in STANDARD:
        assert values[experiments.SCORE_SHIFT, f"{attack}, 100%", "average"] == 1
        assert values[experiments.SCORE_SHIFT, f"{attack}, 100%", "consensus"] < 1
    assert 0 < values[experiments.LISTS, "random fifth", "default"] < 1
    assert values[experiments.GROUPS, "10", "ranked-pairs"] > 0.92
    page = report.read_text()
    assert page.count('src="data:image/svg') == page.count("src=") == 12
    assert "<b>" not in page


@pytest.mark.parametrize(("users", "services"), [(40, 40), (1, 25), (15, 2)])
def test_a_thin_file_gets_an_answer_not_a_crash(cli, tmp_path, users, services):
    source = tmp_path / "ratings.csv"
    rows = [f"{i % users},{i % services},{1 + i % 3}\n" for i in range(40)]
    source.write_text("user,item,score\n" + "".join(rows))
    status, output = cli("evaluate", source, "--report", tmp_path / "report.html")
    assert status == 0
    assert output.startswith("Should I switch?\n")
    assert experiments.SCORE_SHIFT in output
    assert (experiments.ACCURACY in output) == (users == 1)


def test_it_covers_profiles_and_reviews(cli, tmp_path):
    ratings, sales, labels = shops(stars_tell_trouble=False, count=40)
    ratings += reviews("other", 200, 0.5, np.random.default_rng(0), category="other")
    for name, events in (("ratings", ratings), ("sales", sales), ("labels", labels)):
        (tmp_path / name).write_text("\n".join(map(json.dumps, events)))
    files = ["--transactions", tmp_path / "sales", "--catalog", tmp_path / "labels"]
    output = cli(
        "evaluate", tmp_path / "ratings", *files, "--report", tmp_path / "r", "--format=json"
    )[1]
    values = {(m["case"], m["method"]): m["value"] for m in json.loads(output)}
    errors = [values["mean error in grades", method] for method in ("ordinal", "dst", "consensus")]
    assert errors[0] < errors[2]
    assert values["10", "default, borrowing"] > values["10", "default"]
    assert values["100", "tl-svm"] > 0.8


def test_where_every_buyer_rates_once_it_answers_first_and_leaves_empty_tables_out(cli, tmp_path):
    random, source = np.random.default_rng(0), tmp_path / "ratings.csv"
    shops, quality = random.integers(0, 40, 3000), np.linspace(2, 4.5, 40)
    scores = np.clip(np.rint(random.normal(quality[shops], 1)), 1, 5)
    rows = [f"{n},{s},{scores[n]},{1.7e9 + 9000 * n}\n" for n, s in enumerate(shops)]
    source.write_text("user,item,score,time\n" + "".join(rows))
    output = cli("evaluate", source, "--report", tmp_path / "report.html", "--format=json")[1]
    first, *rest = json.loads(output)
    assert first["experiment"] == "Should I switch?"
    assert "predicts your later ratings" in first["case"]
    assert first["case"] in (tmp_path / "report.html").read_text()
    values = {(m["case"], m["method"]): m["value"] for m in rest}
    low, value, high = (values[case, "consensus"] for case in ("R², low", "R²", "R², high"))
    assert 0.1 < low < value < high < 0.6
    assert values["grade 5", "their average"] > values["grade 1", "their average"] + 1
    assert experiments.ACCURACY not in {m["experiment"] for m in rest}
