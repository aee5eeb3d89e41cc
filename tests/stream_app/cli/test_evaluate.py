import json

import pytest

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
    page = report.read_text()
    assert page.count('src="data:image/svg') == page.count("src=") == 7
    assert "<b>" not in page


@pytest.mark.parametrize(("users", "services"), [(40, 40), (1, 25), (15, 2)])
def test_a_thin_file_gets_dashes_not_a_crash(cli, tmp_path, users, services):
    source = tmp_path / "ratings.csv"
    rows = [f"{i % users},{i % services},{1 + i % 3}\n" for i in range(40)]
    source.write_text("user,item,score\n" + "".join(rows))
    status, output = cli("evaluate", source, "--report", tmp_path / "report.html")
    assert status == 0
    assert experiments.ACCURACY in output
