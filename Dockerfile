FROM python:3.15-slim

RUN useradd --create-home --uid 10001 reputed && install -d -o reputed /state
COPY pyproject.toml constraints.txt README.md /source/
COPY reputed /source/reputed
COPY workers /source/workers
COPY stream_app /source/stream_app
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source

USER 10001
WORKDIR /home/reputed
ENV NUMBA_CACHE_DIR=/home/reputed/compiled REPUTED_STATE=/state
# Compile the kernels now, so that a new container starts in seconds.
RUN python -m stream_app.engine.warm_up

ENTRYPOINT ["reputed"]
CMD ["worker"]
