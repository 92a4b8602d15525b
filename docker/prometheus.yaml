global:
  scrape_interval: 5s

scrape_configs:
  - job_name: streamnb
    # Compose answers a service's name with the address of each of its replicas.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 5s
