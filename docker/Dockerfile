# From the repository's root: docker build -f docker/Dockerfile -t streamnb .

FROM python:3.14-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY pyproject.toml setup.py MANIFEST.in README.md LICENSE ./
COPY streamnb streamnb
COPY consumers consumers
RUN python -m venv /opt/streamnb
RUN /opt/streamnb/bin/pip install --no-cache-dir ".[fast,registry]"

FROM python:3.14-slim
COPY --from=build /opt/streamnb /opt/streamnb
RUN useradd --uid 10001 --create-home streamnb
# A volume that is mounted here takes over its owner.
RUN install --directory --owner streamnb /var/lib/streamnb
# A number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /home/streamnb
ENV PATH=/opt/streamnb/bin:$PATH
# Prometheus and probes come from outside the container.
ENV STREAMNB_METRICS_HOST=0.0.0.0
ENV STREAMNB_METRICS_PORT=9464
EXPOSE 9464
HEALTHCHECK --interval=10s --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['STREAMNB_METRICS_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["streamnb"]
CMD ["run"]
