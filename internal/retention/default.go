package retention

import (
	"cmp"
	"time"

	"serviced/domain"
	"serviced/domain/template"
)

// Longest picks among times to live, passing over those that are empty. With none left it is empty.
func Longest(ttls []string) (longest string) {
	var most time.Duration
	for _, text := range ttls {
		switch ttl, err := template.ParseTTL(text); {
		case text == "":
		case err != nil, ttl == 0: // one that cannot be read must cost no snapshot
			return "0"
		case ttl > most:
			longest, most = text, ttl
		}
	}
	return longest
}

// WithDefault gives a policy that has no TTL the cluster's, which may be empty. Scheduled snapshots still go by count.
func WithDefault(policy domain.SnapshotPolicy, ttl string) domain.SnapshotPolicy {
	if policy.TTL == "" && ttl != "" {
		policy.TTL, policy.Keep = ttl, cmp.Or(policy.Keep, defaultKeep)
	}
	return policy
}
