# serviced job run examples/jobs/gpu.yaml --wait
# serviced job logs sweep
# It needs a card with 8G or more. Each task prints the card that it was given: put your own image and command in.
Name: sweep
ImageID: busybox:1.36
Command: echo "trial {{.InstanceID}} of {{.Instances}} on $SERVICED_GPU_IDS"
RAMCommitment: 16M

# Two tasks share a card. The others wait until one has ended, or use further cards.
GPU: {Share: 0.5, Memory: 4G}
Count: 6
Retries: 1
Deadline: 1h
