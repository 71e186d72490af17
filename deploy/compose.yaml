name: duly

services:
  duly:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, /etc/duly/tasks.yaml]
    hostname: duly  # the same after each rebuild, for a task's `host`
    environment:
      DULY_DATABASE_URL: "postgresql://duly:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}@postgres/duly"
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["./tasks:/etc/duly:ro", "home:/var/lib/duly"]
    depends_on:
      postgres: {condition: service_healthy}
    # A container's exit kills its jobs, so keep this above the longest one.
    stop_grace_period: 15m
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: duly
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}"
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while it first sets itself up, the server answers on its socket and then restarts.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=duly]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  home:
  store:
