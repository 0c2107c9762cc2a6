# serviced job run examples/jobs/nightly.yaml                 adds the schedule, or replaces it
# serviced job run examples/jobs/nightly.yaml --once --wait   tries it now
# Without Docker, leave out ImageID, and the task is a process.
Name: nightly
ImageID: busybox:1.36
Command: echo "tidying up at $(date)"
RAMCommitment: 16M
Deadline: 1h

# At 02:30 on the clocks of Berlin, once a night, also when those change.
Schedule: "30 2 * * *"
TimeZone: Europe/Berlin
# A tick does nothing while the last job still runs.
Overlap: skip
# One job makes up for the ticks that passed while the pool had no leader.
Missed: run
# The last 14 jobs stay in `serviced job list`.
Keep: 14
