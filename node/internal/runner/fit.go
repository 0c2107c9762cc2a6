package runner

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"serviced/domain"
)

const (
	// maxReportBytes keeps a report, as JSON, within one request to the coordinator.
	maxReportBytes = 900_000
	// shortID is as much of a container's ID as `docker ps` shows, and the engine accepts.
	shortID = 12
	// shortFailure is what is always left of a task's failure, since one with no words is a success.
	shortFailure = 40
)

// fit shortens what a report says of its wordiest instances, if it is too large. States, verdicts and outcomes are always kept.
func fit(report domain.Report) domain.Report {
	if jsonSize(report) <= maxReportBytes {
		return report
	}
	whole := report.Instances
	report.Instances = nil
	room := maxReportBytes - jsonSize(report) - len(`,"Instances":{}`)
	report.Instances = make(map[string]domain.InstanceReport, len(whole))

	sizes := make(map[string]int, len(whole))
	for key, r := range whole {
		sizes[key] = entrySize(key, r)
	}
	// Each gets an equal share of the room that the smaller ones have left.
	keys := slices.SortedFunc(maps.Keys(whole), func(a, b string) int { return cmp.Or(sizes[a]-sizes[b], cmp.Compare(a, b)) })
	for i, key := range keys {
		r := shorten(key, whole[key], room/(len(keys)-i))
		report.Instances[key] = r
		room -= entrySize(key, r)
	}
	return report
}

// shorten gives up the least telling parts first.
func shorten(key string, r domain.InstanceReport, size int) domain.InstanceReport {
	for _, cut := range []func(excess int){
		func(int) {
			r.Checks = maps.Clone(r.Checks)
			maps.DeleteFunc(r.Checks, func(_ string, result domain.CheckStatus) bool { return result == domain.CheckPassed })
		},
		func(int) { r.Checks = nil },
		func(int) { r.ContainerID = r.ContainerID[:min(len(r.ContainerID), shortID)] },
		func(excess int) { r.Message = clipTo(r.Message, jsonSize(r.Message)-len(`""`)-excess) },
		func(excess int) {
			if r.Outcome != nil {
				failure := r.Outcome.Failure
				r.Outcome = &domain.Outcome{Failure: clipTo(failure, max(jsonSize(failure)-len(`""`)-excess, shortFailure))}
			}
		},
		func(int) { r.Offers = nil }, // other hosts lose its exports, but a report that is refused loses everything
	} {
		if excess := entrySize(key, r) - size; excess > 0 {
			cut(excess)
		}
	}
	return r
}

func entrySize(key string, r domain.InstanceReport) int {
	return jsonSize(key) + jsonSize(r) + len(":,")
}

func jsonSize(value any) int {
	data, _ := json.Marshal(value) // statuses are checked to be encodable when they are read
	return len(data)
}
