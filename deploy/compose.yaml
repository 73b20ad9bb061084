# docs/deploying.md has the steps.
name: agentrq

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-agentrq: &agentrq
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  env_file: .env
  environment:
    AGENTRQ_URL: ${AGENTRQ_URL:?Set it in deploy/.env}
    AGENTRQ_SECRET_KEY: ${AGENTRQ_SECRET_KEY:?Set it in deploy/.env}
    AGENTRQ_HSTS_SECONDS: ${AGENTRQ_HSTS_SECONDS:-31536000}
    AGENTRQ_LOG_FORMAT: ${AGENTRQ_LOG_FORMAT:-json}
    DATABASE_URL: postgres://agentrq:${POSTGRES_PASSWORD:?Set it in deploy/.env}@postgres/agentrq
    REDIS_URL: redis://redis:6379/0
    # Safe while `web` publishes no port, so that visitors reach it only through the proxy.
    FORWARDED_ALLOW_IPS: "*"
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *agentrq
    command: [agentrq, web, --host, 0.0.0.0]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C("127.0.0.1", 8000); c.request("GET", "/healthz"); exit(c.getresponse().status != 200)
      interval: 10s
      timeout: 5s
      start_period: 5m

  worker:
    <<: *agentrq
    command: [agentrq, worker]

  beat:
    <<: *agentrq
    command: [agentrq, beat]

  proxy:
    <<: *service
    image: nginx:stable
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    depends_on:
      web:
        condition: service_healthy
        # nginx looks up the address of `web` only as it starts.
        restart: true

  postgres:
    <<: *service
    image: postgres:17
    shm_size: 256mb
    environment:
      POSTGRES_USER: agentrq
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since a first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agentrq]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    image: redis:7
    # Its messages only wake workers, so it keeps nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
