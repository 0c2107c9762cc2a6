package volume

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
)

const mib = 1 << 20

// story gives a letter for each second: . is well, F is filling and C is critical.
func story(samples []sample) string {
	var g gauge
	var letters strings.Builder
	for i, s := range samples {
		s.at = time.Unix(int64(1000+i), 0)
		switch g = g.next(s); {
		case g.critical && g.filling != "":
			letters.WriteByte('C')
		case g.filling != "":
			letters.WriteByte('F')
		default:
			letters.WriteByte('.')
		}
	}
	return letters.String()
}

func TestWhenADiskIsFilling(t *testing.T) {
	for name, test := range map[string]struct {
		size int64
		free []int64
		ours bool
		want string
	}{
		"a big copy onto a roomy disk":     {size: 1e6, free: []int64{40000, 38000, 36000, 34000, 32000}, want: "....."},
		"the floor of a big disk is 3 GiB": {size: 1e6, free: []int64{3074, 3073, 3072, 3071}, want: "..FF"},
		"that of a small one is a tenth":   {size: 1000, free: []int64{101, 101, 101, 99}, want: "...F"},
		"a slow writer near the floor":     {size: 1e6, free: []int64{5000, 4990, 4980, 4970}, want: "...."},
		"a fast writer near the floor":     {size: 1e6, free: []int64{6500, 6300, 6100, 5900}, want: "..FF"},
		"one burst near the floor":         {size: 1e6, free: []int64{6000, 6000, 6000, 5000, 5000, 5000}, want: "......"},
		"a restore near the floor":         {size: 1e6, free: []int64{6500, 6000, 5500, 4000}, ours: true, want: "...."},
		"a restore excuses no full disk":   {size: 1e6, free: []int64{3000, 700}, ours: true, want: "FC"},
		"two seconds from full":            {size: 1e6, free: []int64{10000, 7500, 4900}, want: "..C"},
		"a quarter of the floor":           {size: 1000, free: []int64{26, 24}, want: "FC"},
		"just above the floor again":       {size: 1000, free: []int64{99, 110, 110, 110, 110, 110, 110, 130}, want: "FFFFFFF."},
		"calm takes a few seconds":         {size: 1000, free: []int64{99, 900, 900, 900, 900, 900}, want: "FFFFF."},
		"a disk that tells no size":        {free: []int64{0, 0, 0}, want: "..."},
	} {
		var samples []sample
		for _, free := range test.free {
			samples = append(samples, sample{size: test.size * mib, free: free * mib, ours: test.ours})
		}
		assert.Equal(t, test.want, story(samples), name)
	}
}

func TestTheOperatorsFloorTakesThePlaceOfTheDefault(t *testing.T) {
	assert.Equal(t, "F", story([]sample{{size: 1000 * mib, free: 400 * mib, minFree: 500 * mib}}))
	assert.Equal(t, ".", story([]sample{{size: 1000 * mib, free: 50 * mib, minFree: 10 * mib}}))
	assert.Equal(t, ".", story([]sample{{minFree: 10 * mib}}), "a disk that tells no size")
}

func TestRunningOutOfInodesIsFilling(t *testing.T) {
	var samples []sample
	for _, free := range []int64{500, 99, 24, 110, 110, 110, 110, 110, 110, 130} {
		samples = append(samples, sample{size: mib, free: mib, inodes: 1000, freeInodes: free})
	}
	assert.Equal(t, ".FCFFFFFF.", story(samples))
}

func TestWhatIsNews(t *testing.T) {
	stock := func() domain.Stock {
		return domain.Stock{Disks: []domain.Disk{{Path: "/v", Size: 1000, Free: 90, Filling: "90 is free"}}, Copies: []domain.StockedCopy{{Name: "db", Size: 100}}}
	}
	for name, test := range map[string]struct {
		change func(*domain.Stock)
		want   News
	}{
		"drift":       {func(s *domain.Stock) { s.Disks[0].Free, s.Disks[0].Filling, s.Copies[0].Size = 88, "88 is free", 103 }, NoNews},
		"less room":   {func(s *domain.Stock) { s.Disks[0].Free = 70 }, Figures},
		"growth":      {func(s *domain.Stock) { s.Copies[0].Size = 120 }, Figures},
		"not filling": {func(s *domain.Stock) { s.Disks[0].Filling = "" }, Urgent},
		"a problem":   {func(s *domain.Stock) { s.Disks[0].Problem = "gone" }, Urgent},
		"a copy":      {func(s *domain.Stock) { s.Copies[0].Generation = 1 }, Urgent},
		"an image":    {func(s *domain.Stock) { s.Images = []domain.Image{{ID: "i"}} }, Urgent},
	} {
		now := stock()
		test.change(&now)
		assert.Equal(t, test.want, Compare(stock(), now), name)
	}
}

func TestTheListOfCopiesIsBounded(t *testing.T) {
	one := domain.StockedCopy{App: "app", Name: strings.Repeat("<", 200), Generation: 1e6, Shared: true, Size: 1 << 50}
	encoded, err := json.Marshal(fit(slices.Repeat([]domain.StockedCopy{one}, 10000)))
	assert.NoError(t, err)
	assert.InDelta(t, maxCopiesBytes, len(encoded), 10000)
}

func TestMeasuringBacksOff(t *testing.T) {
	var m measurement
	for range 10 {
		m = m.next(1000*mib+12345, time.Millisecond, time.Time{})
	}
	assert.InEpsilon(t, 1000*mib, m.size, 0.04)
	assert.Equal(t, maxMeasureEvery, m.every)
	assert.Equal(t, minMeasureEvery, m.next(2000*mib, time.Millisecond, time.Time{}).every)
	assert.Equal(t, 100*time.Minute, m.next(2000*mib, time.Minute, time.Time{}).every)
}
