"""Write the JSON Schema and an example of every event and result.

python -m reputed.schemas schemas
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from reputed import events, results
from reputed.overall import sum_up

_WHEN = "2026-03-01T12:00:00Z"
_WHO = {"user_id": "u17", "service_id": "maple-books"}
_FINDING = {
    "kind": "attack",
    "direction": "up",
    "reason": "Too many high scores from users with no other rating",
    "ratings": 1,
    "first_day": "2026-02-27",
    "last_day": "2026-02-27",
}
_SERVICE = {
    "id": "9c1d0b7e52aa4f301050200000000000",
    "category": "shops",
    "service_id": "maple-books",
}
_RULE = {
    "type": "rule",
    "name": "late",
    "measure": "metrics.late",
    "above": 0.05,
    "days": 90,
    "at_most": 2,
}
_GRADE = {
    "grade": 4,
    "score": 4.41,
    "low": 4.27,
    "high": 4.55,
    "ratings": 120,
    "discounted": 0,
    "provisional": False,
    "source": "consensus",
    "as_of": _WHEN,
    "stars": 4.42,
    "contested": False,
    "capped_by": None,
}
_EXAMPLES: dict[type[BaseModel], dict[str, Any]] = {
    events.Rating: {"category": "shops", **_WHO, "score": 4, "time": _WHEN, "verified": True},
    events.Transaction: {"transaction_id": "t9", **_WHO, "outcome": "completed", "amount": 24.5},
    events.Service: {"type": "service", "service_id": "maple-books", "name": "Maple Books"},
    events.Label: {"type": "label", "service_id": "maple-books", "grade": 4},
    events.TextLabel: {"type": "text_label", "text": "Came a week late", "labels": ["late"]},
    events.Preference: {"type": "preference", "user_id": "u17", "ranking": ["maple-books"]},
    events.Moderation: {"type": "moderation", **_WHO, "status": "blocked", "reason": "paid for"},
    events.Resolution: {
        "type": "resolution",
        "alert_id": _SERVICE["id"],
        "verdict": "attack",
        "reason": "bought from a review farm",
        "by": "maria",
    },
    events.RemoveService: {"type": "remove_service", "service_id": "maple-books"},
    events.MergeService: {"type": "merge_service", "service_id": "maple", "into": "maple-books"},
    events.Rule: _RULE,
    events.EraseUser: {"type": "erase_user", "user_id": "u17"},
    results.Grade: _GRADE,
    results.Overall: sum_up({"shops": results.Grade.model_validate(_GRADE)}).model_dump(
        mode="json"
    ),
    results.CategoryStatus: {
        "category": "shops",
        "usual_defect_rate": 0.021,
        "capped": {"defects": 2, "late": 1},
        "rules": [
            {
                "rule": _RULE,
                "judged": 140,
                "broken_by": 1,
                "lowered": 1,
                "services": [{"service_id": "summit-tools", "value": 0.2, "count": 40, "grade": 4}],
            }
        ],
    },
    results.Explanation: {
        "summary": "Grade 4 of 5. Its 120 ratings average 4.42. With -0.03 for thin evidence "
        "(towards the category's average), "
        "+0.02 for better recent ratings, its score is 4.41. In this category grade 4 runs from "
        "4.30 to 4.53. About 25 more top scores from verified buyers or regular raters "
        "would raise the grade.",
        "average": 4.42,
        "steps": {
            "thin_evidence": -0.03,
            "harshness": 0,
            "age": 0.024,
            "unproven_raters": 0,
            "doubt": -0.004,
        },
        "borders": [3.7, 4.0, 4.3, 4.53],
        "tier": 4,
        "ratings_to_next_grade": 25,
        "to_next_grade": 0.12,
        "distribution": [6, 3, 7, 22, 82],
        "discounted_distribution": [0, 0, 0, 0, 1],
        "findings": [_FINDING],
        "discounted_ratings": [
            {
                "user_id": "u17",
                "score": 5,
                "day": "2026-02-27",
                "weight": 0.02,
                "reason": _FINDING["reason"],
            }
        ],
    },
    results.Alike: {"service_id": "willow-prints", "votes": 31},
    results.Trend: {
        "days": ["2026-01-05", "2026-03-01"],
        "averages": [4.5, 4.42],
        "scores": [4.1, 4.41],
    },
    results.Recommendation: {
        "service_id": "willow-prints",
        "score": 0.91,
        "reason": "Liked by people who rated maple-books",
        "predicted": 4.3,
    },
    results.Choice: {
        "rule": "ranked-pairs",
        "order": ["maple-books", "willow-prints"],
        "tallies": [[0, 2], [1, 0]],
        "yielded": [],
        "respected": 1,
        "members": {"u17": "ranking", "u18": "scores", "u19": "cp_net"},
    },
    results.GradeChange: {
        **_SERVICE,
        "previous": 3,
        "grade": 4,
        "score": 4.41,
        "cause": "ratings",
        "time": _WHEN,
    },
    results.Alert: {**_SERVICE, **_FINDING, "score": 4.41, "average": 4.42},
    results.DeadLetter: {
        "id": "0b5e5c1e-8f0a-4a55-9d0e-3f1c2a7b6d44:3:1207",
        "reason": "user_id: Field required; service_id: Field required",
        "topic": "reputed.ratings",
        "partition": 3,
        "offset": 1207,
        "timestamp": 1772366400000,
        "size": 2,
        "value_base64": "e30=",
        "preview": "{}",
    },
}


def schema_files() -> dict[str, str]:
    files = {}
    for model, example in _EXAMPLES.items():
        model.model_validate_json(json.dumps(example))
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema |= model.model_json_schema()
        name = re.sub(r"(?<!^)(?=[A-Z])", "-", model.__name__).lower()
        for kind, content in (("schema", schema), ("example", example)):
            files[f"{name}.{kind}.json"] = json.dumps(content, indent=2) + "\n"
    return files


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    directory.mkdir(exist_ok=True)
    for file_name, text in schema_files().items():
        (directory / file_name).write_text(text)
