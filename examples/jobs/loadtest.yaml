# It tests the application of examples/shop, which `make run` starts.
# serviced job run examples/jobs/loadtest.yaml --once --wait   tries it now
# serviced job run examples/jobs/loadtest.yaml                 runs it every Monday
Name: weekly-load
Schedule: "0 5 * * MON"
Deadline: 10m

LoadTest:
  Service: shop/web
  Rate: 200
  Duration: 30s
  Path: /
  Headers: ["Accept: text/html"]
  Timeout: 2s
  # Each worker sends at most 100 requests a second, so two start.
  Capacity: 100
  # One instance crashes on the way, and the others must cope.
  Kill: 1
  KillAt: 10s
  # The job fails if one of these is broken.
  Thresholds: ["success>=99%", "p99<250ms"]
