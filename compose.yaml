# Postgres, a server and two workers on one host. docs/deployment.md says what to set.
name: lockgate

x-lockgate: &lockgate
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # All share one witness, which is kept apart from the database.
  volumes:
    - home:/var/lib/lockgate
    - ${APP_DIR:?the folder of your application}:/app:ro

x-environment: &environment
  LOCKGATE_JOURNAL: postgresql://agents@postgres/lockgate
  PGPASSWORD: ${AGENTS_PASSWORD:?a new password for the role that cannot rewrite the trail}
  LOCKGATE_KEY: ${LOCKGATE_KEY:?the master key}
  LOCKGATE_PUBLIC_URL: ${LOCKGATE_PUBLIC_URL:-http://127.0.0.1:2024}

x-running: &running
  environment: *environment
  env_file: [{path: app.env, required: false}]
  restart: unless-stopped
  # Longer than it takes to drain.
  stop_grace_period: 90s
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, max_connections=200]
    restart: unless-stopped
    environment:
      POSTGRES_DB: lockgate
      POSTGRES_USER: owner
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:?a new password for the owner of the tables}
      AGENTS_PASSWORD: ${AGENTS_PASSWORD:?a new password for the role that cannot rewrite the trail}
    configs:
      - {source: role, target: /docker-entrypoint-initdb.d/role.sql}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By TCP, which is closed until the role has been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, owner, --dbname, lockgate]
      interval: 2s
      retries: 30

  setup:
    <<: *lockgate
    command: [journal, grant, agents, --server]
    environment:
      <<: *environment
      LOCKGATE_JOURNAL: postgresql://owner@postgres/lockgate
      PGPASSWORD: ${OWNER_PASSWORD:?a new password for the owner of the tables}
    depends_on:
      postgres: {condition: service_healthy}

  server:
    <<: [*lockgate, *running]
    command: [serve, "${TARGET:-app.py:agent}", --host, 0.0.0.0, --workers, "0"]
    ports: ["127.0.0.1:2024:2024"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:2024/health')"]
      timeout: 15s
      start_period: 30s

  worker:
    <<: [*lockgate, *running]
    command: [worker, "${TARGET:-app.py:agent}"]
    deploy: {replicas: 2}

configs:
  role:
    content: |
      \getenv password AGENTS_PASSWORD
      CREATE ROLE agents LOGIN PASSWORD :'password';

volumes:
  database:
  home:
