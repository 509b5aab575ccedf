# Trapline scans a network, and writes what it reads to Prometheus. Build the image with
# scripts/image, put your network in config/trapline.toml, and then:
#
#   read -rs SNMP_COMMUNITY && export SNMP_COMMUNITY
#   docker compose up --detach
#   docker compose exec trapline trapline enable
services:
  trapline:
    image: localhost/trapline:latest
    command: [run, --apply, /etc/trapline]
    environment:
      SNMP_COMMUNITY: ${SNMP_COMMUNITY:?set it to the community of the devices}
      # The API has no TLS here, so it is published on loopback alone.
      TRAPLINE_API: 0.0.0.0:8161
      TRAPLINE_INSECURE_PLAINTEXT: "true"
    ports:
      - 127.0.0.1:8161:8161
      - 162:1162/udp
    volumes:
      - ./config:/etc/trapline:ro
      - trapline:/var/lib/trapline
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:latest
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-remote-write-receiver
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  trapline:
  prometheus:
