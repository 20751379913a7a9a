FROM python:3.11-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[postgres,dask]"
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 1000 tuner && install --directory --owner tuner /store /data

ENV TUNER_STORAGE=/store/tuner.db TUNER_DATA=/data
USER 1000
WORKDIR /store
ENTRYPOINT ["tuner"]
CMD ["--help"]
