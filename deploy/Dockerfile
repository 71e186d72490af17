# From the root of a clone: docker build -f deploy/Dockerfile -t duly .
FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/duly && /opt/duly/bin/pip install --no-cache-dir ".[postgres]"

FROM python:3.13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home --home-dir /var/lib/duly duly
COPY --from=build /opt/duly /opt/duly
ENV PATH=/opt/duly/bin:$PATH
ENV DULY_DATABASE_URL=sqlite:////var/lib/duly/duly.db
ENV DULY_HOST=0.0.0.0
ENV DULY_PORT=8470
USER 10001
WORKDIR /var/lib/duly
VOLUME /var/lib/duly
EXPOSE 8470
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['DULY_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# tini reaps what jobs leave behind, and passes TERM to the service alone, which then waits for running jobs.
ENTRYPOINT ["tini", "--", "duly"]
CMD ["serve"]
