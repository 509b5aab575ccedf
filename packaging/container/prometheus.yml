# Trapline writes to Prometheus, so there is nothing to scrape.
storage:
  tsdb:
    # Takes the backlog of an outage.
    out_of_order_time_window: 1d
