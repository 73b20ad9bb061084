# From the repository's root: docker build -f deploy/Dockerfile -t agentrq .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY requirements.lock .
RUN python -m venv /opt/agentrq \
    && /opt/agentrq/bin/pip install --no-cache-dir --no-deps -r requirements.lock
COPY . .
RUN /opt/agentrq/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim-bookworm
# llama.cpp, which runs local models, needs libgomp. Repositories need git, and ssh for such addresses.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 git openssh-client \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home --home-dir /data agentrq \
    && install -d -o agentrq -g agentrq -m 700 /data
COPY --from=build /opt/agentrq /opt/agentrq
ENV PATH=/opt/agentrq/bin:$PATH \
    AGENTRQ_DATA_DIR=/data \
    DJANGO_SETTINGS_MODULE=agentrq.settings
USER agentrq
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["agentrq", "--host", "0.0.0.0"]
