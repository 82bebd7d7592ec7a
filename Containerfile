FROM docker.io/library/python:3.14-slim
COPY pyproject.toml README.md LICENSE /source/
COPY codebook /source/codebook
COPY houghtrack /source/houghtrack
COPY tracker /source/tracker
RUN pip install --no-cache-dir /source && rm -r /source \
    && useradd --system --uid 990 --groups video houghtrack \
    && install -d -o houghtrack /var/lib/houghtrack
COPY config.toml /etc/houghtrack/config.toml
USER houghtrack
ENV STATE_DIRECTORY=/var/lib/houghtrack NUMBA_CACHE_DIR=/var/lib/houghtrack/cache
VOLUME /var/lib/houghtrack
ENTRYPOINT ["houghtrack"]
CMD ["run", "/etc/houghtrack/config.toml"]
