"""What operators have taught in catalog events: services' grades, and the topics of texts."""

import json
from dataclasses import dataclass, field

import polars as pl

from stream_app.engine.tables.interning import Ids
from workers.arrays import Ints

_TYPES = '"type":"(label|text_label)"'


@dataclass
class Labels:
    grades: dict[int, int] = field(default_factory=dict)
    """By service. These are the labelled set, and every other service is the pool."""
    topics: dict[int, dict[str, list[str]]] = field(default_factory=dict)
    """By category, then by text."""

    def apply(self, events: pl.DataFrame, categories: Ints, ids: Ids) -> Ints:
        """Take in the catalog events that now stand, and return the categories taught."""
        events = events.with_columns(code=categories).filter(pl.col("key").str.contains(_TYPES))
        bodies, codes = [json.loads(body) for body in events["body"]], events["code"].to_numpy()
        services = ids.intern(
            codes, pl.Series([b.get("service_id") for b in bodies], dtype=pl.String)
        )
        for body, category, service in zip(bodies, codes.tolist(), services.tolist(), strict=True):
            if "grade" in body:
                self.grades[service] = body["grade"]
            elif "labels" in body:
                self.topics.setdefault(category, {})[body["text"]] = body["labels"]
            elif service >= 0:
                self.grades.pop(service, None)
            else:
                self.topics.get(category, {}).pop(body["text"], None)
        return codes

    def copy(self) -> "Labels":
        return Labels(dict(self.grades), {c: dict(texts) for c, texts in self.topics.items()})
