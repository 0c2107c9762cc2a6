# serviced job run examples/workers/job.yaml --wait
# It takes three of the workers in workers.yaml, which offer 20 each.
Name: hash
Group: hashers
Amount: 50
Duration: 10s
Params: {Hash: sha512, Rounds: 2000}
Thresholds: ["p99 < 500ms"]
