package volume

import (
	"encoding/json"
	"reflect"
	"slices"

	"serviced/domain"
)

// maxCopiesBytes leaves room for images within one coordinator request. It is some 5,000 copies.
const maxCopiesBytes = 512 << 10

// News is how much a Stock matters, given the last that was published.
type News int

// The kinds of news.
const (
	NoNews  News = iota
	Figures      // which may wait a little
	Urgent
)

// Compare says what is new in now.
func Compare(last, now domain.Stock) News {
	sameDisk := func(a, b domain.Disk) bool {
		return a.Path == b.Path && a.Shared == b.Shared && a.Reflinks == b.Reflinks && a.Problem == b.Problem && (a.Filling == "") == (b.Filling == "")
	}
	sameCopy := func(a, b domain.StockedCopy) bool {
		a.Size = b.Size
		return a == b
	}
	switch {
	case !reflect.DeepEqual(last.Images, now.Images), !slices.EqualFunc(last.Disks, now.Disks, sameDisk), !slices.EqualFunc(last.Copies, now.Copies, sameCopy):
		return Urgent
	case !slices.EqualFunc(last.Disks, now.Disks, func(a, b domain.Disk) bool { return near(a.Size, b.Size) && near(a.Free, b.Free) }),
		!slices.EqualFunc(last.Copies, now.Copies, func(a, b domain.StockedCopy) bool { return near(a.Size, b.Size) }):
		return Figures
	default:
		return NoNews
	}
}

// near is within a twentieth.
func near(a, b domain.Bytes) bool { return max(a, b)-min(a, b) <= max(a, b)/20 }

// fit cuts a list that would be too long to publish.
func fit(copies []domain.StockedCopy) []domain.StockedCopy {
	const framing = 80
	room := maxCopiesBytes
	for i, c := range copies {
		name, _ := json.Marshal(c.App + c.Name) // a string always can be
		if room -= framing + len(name); room < 0 {
			return copies[:i]
		}
	}
	return copies
}
