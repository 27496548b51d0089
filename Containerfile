ARG BASE=debian:12-slim

FROM $BASE AS runtime
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates python3 \
 && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ python3-dev python3-venv
COPY pyproject.toml README.md LICENSE /source/
COPY native /source/native
COPY src /source/src
RUN python3 -m venv /opt/streamapi \
 && /opt/streamapi/bin/pip install --no-cache-dir '/source[arrow,grpc,kafka,map,s3,store,websocket]'

FROM runtime
COPY --from=build /opt/streamapi /opt/streamapi
RUN useradd --uid 10001 --no-create-home streamapi \
 && install --directory --owner streamapi /var/cache/streamapi /data
ENV PATH=/opt/streamapi/bin:/usr/local/bin:/usr/bin:/bin XDG_CACHE_HOME=/var/cache
USER 10001
WORKDIR /data
EXPOSE 8080
# Not /readyz: one bad dataset is no reason to restart the others.
HEALTHCHECK --interval=10s --start-period=30s CMD ["python", "-c", \
  "import urllib3; assert urllib3.request('GET', 'http://127.0.0.1:8080/healthz').status == 200"]
STOPSIGNAL SIGTERM
ENTRYPOINT ["streamapi", "serve", "--host", "0.0.0.0"]
CMD ["--config", "streamapi.toml"]
