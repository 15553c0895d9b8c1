# Three federated sites, each on SQLite. A write waits for two of them. See docs/operations/compose.md.
name: ai-memory-sites

services:
  oslo:
    extends: {file: common.yaml, service: daemon}
    environment:
      AI_MEMORY_CONFIG: /run/secrets/config.toml
    secrets:
      - operator-token
      - {source: oslo-site-key, target: site-key}
      - {source: oslo.toml, target: config.toml}
      - {source: oslo.crt, target: peer.crt}
      - {source: oslo.key, target: peer.key}
    volumes: ["oslo:/var/lib/ai-memory"]
    ports: ["127.0.0.1:9071:9077"]

  paris:
    extends: {file: common.yaml, service: daemon}
    environment:
      AI_MEMORY_CONFIG: /run/secrets/config.toml
    secrets:
      - operator-token
      - {source: paris-site-key, target: site-key}
      - {source: paris.toml, target: config.toml}
      - {source: paris.crt, target: peer.crt}
      - {source: paris.key, target: peer.key}
    volumes: ["paris:/var/lib/ai-memory"]
    ports: ["127.0.0.1:9072:9077"]

  quito:
    extends: {file: common.yaml, service: daemon}
    environment:
      AI_MEMORY_CONFIG: /run/secrets/config.toml
    secrets:
      - operator-token
      - {source: quito-site-key, target: site-key}
      - {source: quito.toml, target: config.toml}
      - {source: quito.crt, target: peer.crt}
      - {source: quito.key, target: peer.key}
    volumes: ["quito:/var/lib/ai-memory"]
    ports: ["127.0.0.1:9073:9077"]

volumes:
  oslo:
  paris:
  quito:

secrets:
  operator-token: {file: secrets/operator-token}
  oslo-site-key: {file: secrets/oslo-site-key}
  oslo.toml: {file: secrets/oslo.toml}
  oslo.crt: {file: secrets/oslo.crt}
  oslo.key: {file: secrets/oslo.key}
  paris-site-key: {file: secrets/paris-site-key}
  paris.toml: {file: secrets/paris.toml}
  paris.crt: {file: secrets/paris.crt}
  paris.key: {file: secrets/paris.key}
  quito-site-key: {file: secrets/quito-site-key}
  quito.toml: {file: secrets/quito.toml}
  quito.crt: {file: secrets/quito.crt}
  quito.key: {file: secrets/quito.key}
