global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: reputed-worker
    dns_sd_configs: [{names: [worker], type: A, port: 8000}]
  - job_name: reputed-api
    static_configs: [{targets: ["api:8000"]}]
