# Scrapes a host on this machine. Put a token with the scope `read` in the file `token`;
# the administrator's gives every tenant's metrics.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: plimsoll
    scrape_interval: 15s
    authorization:
      credentials_file: token
    static_configs:
      - targets: ["127.0.0.1:7470"]
