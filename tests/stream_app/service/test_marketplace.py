"""Orders, rules, merges and whole sellers through a real worker, the commands and the API."""

import json

import httpx

from reputed import Lookup, Producer
from tests.deployment import eventually
from tests.sellers import TOP, merge, orders, rule, sellers


def test_an_operators_day(deployment, cli):
    deployment.start_worker(refresh=3600)
    producer = Producer(deployment.settings.kafka, namespace=deployment.names.namespace)
    lookup = Lookup(deployment.redis_url, namespace=deployment.names.namespace)

    def send(events):
        producer.send(*events)
        producer.flush()

    def run(*arguments):
        return cli(*arguments, *deployment.flags)

    def top(category):
        grade = lookup.grade(TOP, category)
        return grade and (grade.grade, grade.capped_by)

    with producer, lookup, httpx.Client(base_url=f"{deployment.start_api()}/v1") as api:
        for category in ("books", "toys"):
            ratings, sales = sellers(count=8, category=category)
            send(sales + orders(TOP, 9, metrics={"late": 1}, category=category) + ratings)
        eventually(lambda: [top("books"), top("toys")], [(5, None)] * 2)

        late = "rule", "late", "--measure=metrics.late", "--above=0.05", "--at-most=3", "--days=90"
        assert f"{TOP}  1 over 9, grade 5 to 3" in run(*late, "--category=toys", "--preview")[1]
        assert top("toys") == (5, None)
        status, shown = run(*late, "--measure=late", "--category=toys", "--preview")
        assert ("judges no service" in status, "'metrics.late'?" in shown) == (True, True)
        assert set(json.loads(run(*late, "--all-categories", "--format=json")[1])) == {
            "books",
            "toys",
        }
        eventually(lambda: [top("books"), top("toys")], [(3, "late")] * 2)
        assert lookup.history(TOP, "toys")[0].cause == "moderation"
        assert "Capped: 1 by late" in run("category", "toys")[1]
        assert run("rule", "late", "--all-categories", "--remove")[0] == 0
        eventually(lambda: api.get("/category-status?category=toys").json()["rules"], [])

        send(orders(TOP, 100, "refunded", category="toys"))
        eventually(lambda: [top("books"), top("toys")], [(5, None), (2, "defects")])
        overall = api.get("/overall", params={"service": TOP}).json()[TOP]
        assert (overall["grade"], overall["ratings"], len(overall["categories"])) == (3, 80, 2)
        assert json.loads(run("get", TOP, "--overall", "--format=json")[1]) == overall
        page = api.get(
            "/mixed-grades", params={"service": [TOP] * 2, "category": ["toys", "books"]}
        )
        assert [grade["grade"] for grade in page.json()] == [2, 5]

        assert run("merge", "seller-1", "--into=seller-2")[0] == 0
        eventually(lambda: lookup.overall(["seller-2"])["seller-2"].ratings, 160)
        eventually(
            lambda: api.get("/merged-into?service=seller-1&category=toys").json(), "seller-2"
        )
        back = merge("seller-2", "seller-1", category="toys")
        assert "cycle" in run("merge", "seller-2", "--into=seller-1", "--category=toys")[0]
        assert "cycle" in api.post("/catalog", json=back).json()["detail"]
        send([back])
        eventually(lambda: "cycle" in "".join(lookup.category_status("toys").problems))
        send([back | {"retracted": True}])
        eventually(lambda: lookup.merged_into("seller-1", "books"), "seller-2")
        assert run("merge", "seller-1", "--undo")[0] == 0
        eventually(lambda: lookup.overall(["seller-2"])["seller-2"].ratings, 80)
        assert api.post("/catalog", json=rule(above=None)).status_code == 422


def test_the_same_from_files(cli, tmp_path, caplog):
    files = {
        "ratings": "rating_id,user,item,score,category\n"
        "1,u,s,5,a\n2,u,s,5,a\n3,,old,4,a\n4,u,s,5,b\n",
        "transactions": "order,user,item,outcome,fault,Metrics.late,category\n"
        + "".join(
            f"{n},{n},s,completed,,{late},b\n" for n, late in enumerate(["yes", '"1,0"', 0, "n/a"])
        ),
        "catalog": "type,item,into,name,measure,above,least,at_most,all_categories,category\n"
        "merge_service,old,s,,,,,,,a\nrule,,,late,metrics.late,0.5,3,1,true,\n",
    }
    for kind, text in files.items():
        (tmp_path / f"{kind}.csv").write_text(text)
    arguments = ["grade", tmp_path / "ratings.csv", "--format=json"]
    arguments += [f"--{kind}={tmp_path / kind}.csv" for kind in ("transactions", "catalog")]
    [overall] = json.loads(cli(*arguments, "--overall")[1])
    assert (overall["ratings"], overall["grade"], overall["categories"]) == (4, 2, 2)
    assert "In category 'a': The rule \"late\" caps nothing" in caplog.text
    [breach] = json.loads(cli(*arguments, "--status")[1])[1]["rules"][0]["services"]
    assert (round(breach["value"], 2), breach["count"]) == (0.67, 3)
    (tmp_path / "transactions.csv").write_text(files["transactions"].replace("yes", "soon"))
    assert "line 2: metrics.late" in cli(*arguments)[0]
