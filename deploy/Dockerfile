# Kuntur's one image: every service, and the commands. compose.yaml builds it.
ARG PYTHON_IMAGE=python:3.13-slim-trixie

FROM ${PYTHON_IMAGE} AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore \
    KUNTUR_POOL=/var/lib/kuntur

FROM base AS wheel
COPY deploy/pins/build.txt /
RUN pip install --require-hashes --requirement /build.txt
COPY . /source
RUN cd /source && python -m hatchling build --target wheel --directory /wheel

FROM base
# Each container has a pool directory of its own, and a volume with its ticket at /ticket.
# The official image has no bytecode, and a container whose root is read-only could keep none.
RUN groupadd --system --gid 900 kuntur \
    && useradd --system --uid 900 --gid kuntur --home-dir /work kuntur \
    && install -d -g kuntur -m 775 $KUNTUR_POOL \
    && ln -s /ticket/ticket.json $KUNTUR_POOL/ticket.json \
    && python -m compileall -q -x /test "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
COPY deploy/pins/run.txt /usr/share/kuntur/
RUN pip install --require-hashes --requirement /usr/share/kuntur/run.txt
COPY deploy/set-up-pool /usr/local/bin/
COPY --chown=kuntur:kuntur examples /work
CMD ["kuntur", "--help"]

COPY --from=wheel /wheel /usr/share/kuntur/
RUN pip install --no-index --no-deps /usr/share/kuntur/*.whl
USER kuntur
