package dao

import "serviced/internal/retention"

// SnapshotTTL is the cluster's default: the longest that any master was given, so that it does not depend on which leads.
// A master counts while it is down, and until it is removed. It is empty if none was given one.
func (s *Store) SnapshotTTL() string {
	var given []string
	for _, master := range s.Masters() {
		given = append(given, master.SnapshotTTL)
	}
	return retention.Longest(given)
}
