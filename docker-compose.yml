# The API, workers, PostgreSQL and Redis. There is no built-in password; make your own once, then start:
#
#   printf 'POSTGRES_PASSWORD=%s\nREDIS_PASSWORD=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
#   docker compose up -d --wait
#   docker compose exec api lossforge key
name: lossforge

x-lossforge: &lossforge
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s # longer than LOSSFORGE_DRAIN_SECONDS
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  volumes: ["data:/data"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }

x-settings: &settings
  LOSSFORGE_DATABASE_URL: postgresql://lossforge:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/lossforge
  LOSSFORGE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0

services:
  api:
    <<: *lossforge
    command: ["lossforge", "serve", "--host", "0.0.0.0", "--port", "8000", "--processes", "2", "--workers", "0"]
    ports: ["${LOSSFORGE_PUBLISH:-127.0.0.1:8000}:8000"]
    environment:
      <<: *settings
      LOSSFORGE_ADMIN_KEY: ${LOSSFORGE_ADMIN_KEY:-}
      LOSSFORGE_WEBHOOK_HOSTS: ${LOSSFORGE_WEBHOOK_HOSTS:-}
      LOSSFORGE_WEBHOOK_SECRET: ${LOSSFORGE_WEBHOOK_SECRET:-}

  worker:
    <<: *lossforge
    command: ["lossforge-worker"]
    environment:
      <<: *settings
      # Workers on one machine should divide its cores: with two of them on eight cores, set 4.
      LOSSFORGE_THREADS: ${LOSSFORGE_WORKER_THREADS:-}
    deploy:
      replicas: ${LOSSFORGE_WORKERS:-1}
    healthcheck:
      test: ["CMD", "lossforge-worker", "--check"]
      interval: 30s
      timeout: 20s
      start_period: 180s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: lossforge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "lossforge"]
      interval: 2s
      retries: 30

  # Redis only wakes workers. Jobs are in PostgreSQL, so it keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set it in .env}"]

volumes:
  data:
  postgres:
