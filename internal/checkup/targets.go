package checkup

// maxGateways is the most that one host calls, which keeps the work linear in the hosts.
const maxGateways = 16

// Sample picks the gateways that the host of the ith is to call: all the others, or of many an even spread.
// Each is then called by as many hosts as it calls.
func Sample(gateways []Target, i int) []Target {
	others := len(gateways) - 1
	count := min(others, maxGateways)
	picked := make([]Target, count)
	for k := range picked {
		picked[k] = gateways[(i+1+k*others/count)%len(gateways)]
	}
	return picked
}
