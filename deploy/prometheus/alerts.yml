groups:
  - name: reputed
    rules:
      - alert: ReputedNoWorker
        expr: absent(up{job="reputed-worker"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No worker is running, so grades are going stale.
      - alert: ReputedApiDown
        expr: up{job="reputed-api"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The API is not answering.
      - alert: ReputedWorkerUnwell
        expr: reputed_problems > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: A worker cannot do all of its job. `reputed status` says why.
      - alert: ReputedFallingBehind
        expr: sum(reputed_lag_events) > 1e6 and deriv(sum(reputed_lag_events)[10m:]) >= 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Over a million events are waiting, and that is not falling.
      - alert: ReputedCheckpointOld
        expr: reputed_job_age_seconds{task="checkpoint"} > 600
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Events have gone ten minutes without a checkpoint.
      - alert: ReputedSlowGrades
        expr: histogram_quantile(0.99, sum by (le) (rate(reputed_event_delay_seconds_bucket[5m]))) > 10
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: One event in a hundred takes over ten seconds to reach Redis.
      - alert: ReputedRefreshOld
        expr: reputed_job_age_seconds{task="refresh"} > 600
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: A category that has changed has gone ten minutes without a refresh.
      - alert: ReputedJobFailing
        expr: increase(reputed_job_failures_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: A periodic job has failed. The worker's log has the cause.
      - alert: ReputedDeadLetters
        expr: sum(rate(reputed_dead_letters_total[10m])) > 0.01 * sum(rate(reputed_events_total[10m]))
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: Over 1% of messages are refused. `reputed dead-letters` says why.
      - alert: ReputedApiFailing
        expr: sum(rate(reputed_http_answers_total{status=~"5.."}[5m])) > 0.05 * sum(rate(reputed_http_answers_total[5m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 5% of the API's requests fail.
