# The two brokers, where `--transport amqp` and `--transport redis` look for them:
#
#   docker compose up --wait
#
# They have no real passwords, so their ports are open only to this machine. That needs Docker 28
# or later: earlier versions let the local network reach a port that is published on loopback.
name: gipsy

services:
  rabbitmq:
    # The image's own settings admit `guest` from outside the container.
    image: rabbitmq:4.2
    # RabbitMQ keeps its data under this name, so `--durable` needs it to stay the same.
    hostname: rabbitmq
    # A health check run as root could make an Erlang cookie that the server cannot read.
    user: rabbitmq
    ports: ["127.0.0.1:5672:5672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, -q, check_port_listener, "5672"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  redis:
    image: redis:8
    # `--durable` needs the append-only file, and an evicted key would be a lost queue.
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      timeout: 5s
      start_period: 10s

volumes:
  rabbitmq:
  redis:
