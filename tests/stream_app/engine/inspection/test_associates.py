from benchmarks.associates import shares_of_spammers
from stream_app.engine.inspection.associates import AssociatesRequest, associates
from tests.events import ledger_of, rating


def test_ten_blocked_spammers_lead_to_others(data):
    assert min(shares_of_spammers(20)) >= 0.9


def test_it_crosses_categories_and_leaves_out_the_ruled_and_those_who_disagree():
    scores = {"blocked": 5, "friend": 5, "trusted": 5, "critic": 1}
    ratings = [rating(user, shop, score) for user, score in scores.items() for shop in "ab"]
    ratings += [rating(user, "c", 5, category="other") for user in ("friend", "far")]
    ratings += [rating(None, "a", 5, rating_id="guest"), rating("stranger", "z", 5)]
    rulings = [{"type": "moderation", "user_id": s, "status": s} for s in ("blocked", "trusted")]
    assert AssociatesRequest.of(ledger_of(ratings), [], None) is None
    found = associates(AssociatesRequest.of(ledger_of(ratings, catalog=rulings), [], None), 10)
    assert [(one.user_id, one.ratings, one.shared) for one in found] == [
        ("friend", 3, 2),
        ("far", 1, 0),
    ]
