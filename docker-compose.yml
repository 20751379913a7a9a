# docker compose up                                      tunes the demo; dashboard on port 8080
# TUNER_PASSWORD=... docker compose --profile cluster up  adds PostgreSQL and Dask; port 8081
# See docs/service.md.
name: tuner

x-tuner: &tuner
  build: .
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-datasets: &datasets
  type: bind # the short form would take TUNER_DATA=datasets for the name of a volume
  source: ${TUNER_DATA:-./data}
  target: /data
  read_only: true
  bind: { create_host_path: false } # Docker would make a missing folder, owned by root

x-kernels: &kernels kernels:/home/tuner # compiled once, and kept between containers

x-cluster: &cluster
  profiles: [cluster]
  networks: [cluster]
  depends_on:
    password: { condition: service_completed_successfully }

x-postgres-store: &postgres-store
  TUNER_STORAGE: postgresql://tuner@postgres:5432/tuner
  PGPASSWORD: ${TUNER_PASSWORD:-}

services:
  tuner:
    <<: *tuner
    command: [ga, --dataset, demo]
    volumes: ["store:/store", *datasets, *kernels]

  dashboard:
    <<: *tuner
    command: [dashboard, --host, 0.0.0.0, --port, "8080"]
    volumes: ["store:/store"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on: # it never creates a store
      tuner: { condition: service_completed_successfully }

  # A variable that Compose itself requires would be required outside this profile too.
  password:
    <<: *tuner
    profiles: [cluster]
    network_mode: none
    entrypoint: [sh, -c, ': "$${TUNER_PASSWORD:?the cluster profile has no default password}"']
    environment:
      TUNER_PASSWORD: ${TUNER_PASSWORD:-}

  postgres:
    <<: *cluster
    image: postgres:15
    command: [postgres, -p, "5432", -h, 0.0.0.0]
    environment:
      POSTGRES_USER: tuner
      POSTGRES_DB: tuner
      POSTGRES_PASSWORD: ${TUNER_PASSWORD:-}
      PGDATA: /var/lib/postgresql/data
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: # over TCP, which is closed while the image makes the database
      test: [CMD, pg_isready, -U, tuner, -h, 127.0.0.1, -p, "5432"]
      interval: 2s
      retries: 30

  # Dask runs whatever it is sent, so it is published nowhere and its web pages stay on loopback.
  scheduler:
    <<: [*tuner, *cluster]
    entrypoint: [dask, scheduler]
    command:
      - --host=0.0.0.0
      - --port=8786
      - --scheduler-file=scheduler.json
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    healthcheck: # the file comes once it listens; a study would wait for that only 10 s
      test: [CMD, test, -f, scheduler.json]
      interval: 2s
      retries: 30

  worker:
    <<: [*tuner, *cluster]
    entrypoint: [dask, worker]
    command:
      - tcp://scheduler:8786
      - --nthreads=${TUNER_WORKER_THREADS:-2}
      - --no-nanny
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    environment:
      OPENBLAS_NUM_THREADS: "1" # sums in the order of a local run
    volumes: [*kernels]
    restart: on-failure
    deploy: { replicas: 2 }
    depends_on:
      scheduler: { condition: service_healthy }

  cluster-tuner:
    <<: [*tuner, *cluster]
    command: [ga, --dataset, demo, --scheduler, "tcp://scheduler:8786"]
    environment: *postgres-store
    volumes: [*datasets, *kernels]
    depends_on:
      postgres: { condition: service_healthy }
      worker: { condition: service_started }

  cluster-dashboard:
    <<: [*tuner, *cluster]
    command: [dashboard, --host, 0.0.0.0, --port, "8081"]
    environment: *postgres-store
    networks: [cluster, published] # a port on an internal network cannot be published
    ports: ["127.0.0.1:8081:8081"]
    depends_on:
      cluster-tuner: { condition: service_completed_successfully }

networks:
  cluster: { internal: true }
  published:

volumes:
  store:
  kernels:
  postgres:
