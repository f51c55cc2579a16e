# An image that runs `lockgate`. It holds no application, key or password: see docs/deployment.md.
FROM node:22-bookworm-slim AS studio
WORKDIR /source/studio
COPY studio .
RUN npm ci --omit=dev && npm run build

FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=server,postgres
WORKDIR /source
COPY pyproject.toml constraints.txt hatch_build.py README.md LICENSE ./
COPY src src
COPY --from=studio /source/src/lockgate/server/studio src/lockgate/server/studio
RUN python -m venv /opt/lockgate && /opt/lockgate/bin/pip install --no-cache-dir -c constraints.txt ".[$EXTRAS]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /var/lib/lockgate --create-home --shell /usr/sbin/nologin lockgate
COPY --from=build /opt/lockgate /opt/lockgate
ENV PATH=/opt/lockgate/bin:$PATH LOCKGATE_HOME=/var/lib/lockgate PYTHONUNBUFFERED=1
USER 10001
WORKDIR /app
VOLUME /var/lib/lockgate
EXPOSE 2024
ENTRYPOINT ["lockgate"]
CMD ["--help"]
