"""The same records in Feast's Redis store. Arguments: HOST:PORT and a JSON file of records.

It prints the median seconds of a lookup of 50.
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType, types

rows = pd.DataFrame(json.loads(Path(sys.argv[2]).read_text())).assign(at=pd.Timestamp.now("UTC"))
rows.to_parquet("grades.parquet")
kinds = {"i": types.Int64, "f": types.Float64, "b": types.Bool, "O": types.String}
fields = [Field(name=name, dtype=kinds[rows[name].dtype.kind]) for name in rows.columns.drop("at")]
service = Entity(name="service", join_keys=["service_id"], value_type=ValueType.STRING)
source = FileSource(path=str(Path("grades.parquet").resolve()), timestamp_field="at")
config = RepoConfig(
    project="peer",
    provider="local",
    registry={"path": "registry.db", "cache_ttl_seconds": 0},
    online_store={"type": "redis", "connection_string": sys.argv[1]},
    entity_key_serialization_version=3,
)
store = FeatureStore(config=config)
store.apply([service, FeatureView(name="grades", entities=[service], schema=fields, source=source)])
store.write_to_online_store("grades", rows)
features = [f"grades:{field.name}" for field in fields if field.name != "service_id"]
services, times = rows["service_id"].tolist(), []
for _ in range(1000):
    page = [{"service_id": name} for name in random.sample(services, 50)]
    started = time.perf_counter()
    found = store.get_online_features(features, page).to_dict()
    times.append(time.perf_counter() - started)
    assert all(found["grade"])
print(statistics.median(times))
