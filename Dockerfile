FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/keepat && /opt/keepat/bin/pip install --no-cache-dir /source

FROM python:3.15-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 keepat \
    && install --directory --owner keepat --group keepat --mode 700 /data /workspace
COPY --from=build /opt/keepat /opt/keepat
ENV PATH=/opt/keepat/bin:$PATH KEEPAT_HOME=/data KEEPAT_WORKSPACE=/workspace
USER keepat
WORKDIR /workspace
VOLUME ["/data", "/workspace"]
# tini reaps the processes that the agent's commands leave behind.
ENTRYPOINT ["tini", "--", "keepat"]
CMD ["run"]
