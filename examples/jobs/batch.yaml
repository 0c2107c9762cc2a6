# serviced job run examples/jobs/batch.yaml --wait
# serviced job logs batch --task 7
# Without Docker, leave out ImageID, and each task is a process.
Name: batch
ImageID: busybox:1.36
# Task N has the InstanceID N. One that is interrupted runs again, so let its work be safe to repeat.
Command: echo "part {{.InstanceID}} of {{.Instances}}"; sleep 1
RAMCommitment: 16M

Count: 20
Parallelism: 5
# A task that exits with anything but 0 is tried again after 5 s, and then after 10 s.
Retries: 2
Backoff: 5s
# The job fails if it has not ended this long after its submission.
Deadline: 10m
