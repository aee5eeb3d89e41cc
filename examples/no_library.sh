#!/bin/sh
# A rating in and a grade out, with only kcat and redis-cli. Start `reputed up` first.
set -eu
kafka=${REPUTED_KAFKA:-127.0.0.1:9092}
redis=${REPUTED_REDIS:-redis://127.0.0.1:6379}

echo '{"category": "cafes", "user_id": "u17", "service_id": "linden", "score": 4}' |
  kcat -P -b "$kafka" -t reputed.ratings

until redis-cli -u "$redis" HGET 'reputed:{cafes}:grades' linden | grep grade; do sleep 0.2; done
