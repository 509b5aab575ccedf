# Prometheus scrapes each device from the Trapline output named prometheus, of the type `scrape`.
scrape_configs:
  - job_name: snmp
    # As often as the ready sets poll.
    scrape_interval: 1m
    # The samples have their own instance and job.
    honor_labels: true
    authorization:
      credentials_file: trapline.token
    http_sd_configs:
      - url: http://127.0.0.1:8161/v1/scrape/prometheus/targets
        refresh_interval: 30s
        authorization:
          credentials_file: trapline.token
