rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: all is well for half an hour, and then all goes wrong
    interval: 1m
    input_series:
      - {series: 'up{job="reputed-worker"}', values: 1x30 0x30}
      - {series: 'up{job="reputed-api"}', values: 1x30 0x30}
      - {series: reputed_problems, values: 0x30 1x30}
      - {series: reputed_lag_events, values: 9e6-3e5x30 2e6+1e5x30}
      - {series: 'reputed_job_age_seconds{task="checkpoint"}', values: 10x30 60+60x30}
      - {series: 'reputed_job_age_seconds{task="refresh"}', values: 10x30 60+60x30}
      - {series: 'reputed_event_delay_seconds_bucket{le="1"}', values: 0+100x30 3000x30}
      - {series: 'reputed_event_delay_seconds_bucket{le="30"}', values: 0+100x61}
      - {series: 'reputed_event_delay_seconds_bucket{le="+Inf"}', values: 0+100x61}
      - {series: reputed_events_total, values: 0+100x61}
      - {series: reputed_dead_letters_total, values: 0x30 0+9x30}
      - {series: reputed_job_failures_total, values: 0x30 0+1x30}
      - {series: 'reputed_http_answers_total{status="200"}', values: 0+100x61}
      - {series: 'reputed_http_answers_total{status="503"}', values: 0x30 0+50x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 29m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 59m, exp_samples: [{value: 10}]}
