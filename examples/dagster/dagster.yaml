# The pool is counted in Dagster's database, so it holds across runs and machines.
concurrency:
  pools:
    default_limit: 2
    granularity: op
telemetry:
  enabled: false
