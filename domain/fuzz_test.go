package domain_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/domain"
)

func addTexts(f *testing.F, seeds ...string) {
	f.Helper()
	for _, seed := range seeds {
		f.Add(seed)
	}
}

func FuzzSize(f *testing.F) {
	addTexts(f, "1.5G", " 256 mib ", "1024", ".5k", "1,5G", "-1", "7.999999E", "9223372036854775807", "")
	f.Fuzz(func(t *testing.T, text string) {
		n, err := domain.ParseSize(text)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			require.Zero(t, n)
			return
		}
		require.GreaterOrEqual(t, n, domain.Bytes(0))
		exact, err := domain.ParseSize(strconv.FormatInt(int64(n), 10))
		require.NoError(t, err)
		require.Equal(t, n, exact)
		if n > 0 && n < 1<<62 { // the largest are rounded up to 8E, which does not fit
			shown, err := domain.ParseSize(n.String())
			require.NoError(t, err)
			require.InEpsilon(t, int64(n), int64(shown), 0.006)
		}
	})
}

func FuzzSizeInJSON(f *testing.F) {
	addTexts(f, `"1.5G"`, `1e9`, `-5`, `1.0`, `null`, `[]`, `1e400`)
	f.Fuzz(func(t *testing.T, text string) {
		var size, again domain.Size
		if json.Unmarshal([]byte(text), &size) != nil {
			return
		}
		var n domain.Bytes
		require.NoError(t, json.Unmarshal([]byte(text), &n))
		require.Equal(t, size.Bytes(), n)
		stored, err := json.Marshal(size)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(stored, &again))
		require.Equal(t, size, again)
	})
}

// FuzzConstraint holds a valid constraint against a host that should meet it, and one that should not.
func FuzzConstraint(f *testing.F) {
	addTexts(f, "zone=a,b", "zone != a", "disk==ssd", "!gpu", " gpu ", "a=", "!a=b", "größe=7")
	f.Fuzz(func(t *testing.T, text string) {
		c := domain.Constraint(text)
		if err := c.Validate(); err != nil {
			require.ErrorContains(t, err, strconv.Quote(text))
			return
		}
		key, values, negated := c.Parse()
		require.NoError(t, domain.ValidateLabel(key))
		require.Equal(t, strings.Contains(text, "!"), negated)
		require.Equal(t, negated, c.Allows(nil))
		for _, value := range values {
			require.Equal(t, !negated, c.Allows(map[string]string{key: value}))
		}
		require.Equal(t, negated == (len(values) > 0), c.Allows(map[string]string{key: "no label's value"}))
	})
}

// FuzzTaint checks that whatever can be put on a host can be tolerated, and taken off again.
func FuzzTaint(f *testing.F) {
	addTexts(f, "gpu", "team=ml", "a-=b", "a-", "a=b=c", "*", "")
	f.Fuzz(func(t *testing.T, text string) {
		taint := domain.Taint(text)
		taints, err := domain.Retaint(nil, []domain.Taint{taint}, nil)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		require.Equal(t, taint, domain.Untolerated(taints, nil))
		for _, toleration := range []domain.Toleration{domain.Toleration(text), domain.Toleration(taint.Key())} {
			require.NoError(t, toleration.Validate())
			require.Empty(t, domain.Untolerated(taints, []domain.Toleration{toleration}))
		}
		left, err := domain.Retaint(taints, nil, []string{taint.Key()})
		require.NoError(t, err)
		require.Empty(t, left)
	})
}

// FuzzThreshold checks that of a threshold and its opposite exactly one is met.
func FuzzThreshold(f *testing.F) {
	addTexts(f, "p99<200ms", "success >= 99.9%", "RATE>950.", "errors<=0", "max<1", "p99<<1s")
	measured := &domain.Measurements{
		Requests: 1000, Successes: 999, Success: 0.999, Rate: 950, Throughput: 949.05,
		Latency: domain.Latency{Mean: 0.01, P50: 0.0099999, P90: 0.1, P95: 0.15, P99: 0.2, Max: 1.5},
	}
	opposite := strings.NewReplacer("<=", ">", ">=", "<", "<", ">=", ">", "<=")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := domain.ParseThreshold(text); err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			require.False(t, domain.Judge([]string{text}, measured)[0].Met)
			return
		}
		require.False(t, domain.Judge([]string{text}, nil)[0].Met)
		other := opposite.Replace(strings.Join(strings.Fields(text), ""))
		if _, err := domain.ParseThreshold(other); err == nil { // it may be one byte too long
			verdicts := domain.Judge([]string{text, other}, measured)
			require.NotEqual(t, verdicts[0].Met, verdicts[1].Met)
		}
	})
}

func FuzzPosition(f *testing.F) {
	addTexts(f, "2030-01-02T03:04:05.000000006Z,a,b", "2030-01-02T03:04:05+05:30,", "yesterday,a")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := domain.ParsePosition(text)
		if err != nil {
			require.Equal(t, domain.Invalid, domain.KindOf(err))
			return
		}
		if year := p.At.UTC().Year(); year >= 0 && year <= 9999 { // all that RFC 3339 can spell
			again, err := domain.ParsePosition(p.String())
			require.NoError(t, err)
			require.Zero(t, p.Compare(again))
		}
	})
}
