package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyFailuresAreShownAndSkipsAreListed(t *testing.T) {
	const events = `{"Action":"output","Package":"a","Test":"TestGood","Output":"    a_test.go:1: chatter\n"}
{"Action":"pass","Package":"a","Test":"TestGood"}
{"Action":"output","Package":"a","Test":"TestCorpus","Output":"    a_test.go:2: no corpus\n"}
{"Action":"output","Package":"a","Test":"TestCorpus","Output":"--- SKIP: TestCorpus (0.00s)\n"}
{"Action":"skip","Package":"a","Test":"TestCorpus"}
{"Action":"pass","Package":"a","Elapsed":1.5}
{"Action":"build-output","Output":"c.go:1: undefined: x\n"}
not JSON
{"Action":"output","Package":"b","Test":"TestBad","Output":"=== RUN   TestBad\n"}
{"Action":"output","Package":"b","Test":"TestBad","Output":"    b_test.go:3: wrong\n"}
{"Action":"fail","Package":"b","Test":"TestBad"}
{"Action":"output","Package":"b","Test":"TestHung","Output":"panic: test timed out\n"}
{"Action":"output","Package":"b","Output":"FAIL\tb\n"}
{"Action":"fail","Package":"b"}
`
	var out, skipped, failed strings.Builder
	require.NoError(t, summarize(strings.NewReader(events), &out, &skipped, &failed))
	assert.Equal(t, "ok  \ta\t1.5s\nc.go:1: undefined: x\nnot JSON\n    b_test.go:3: wrong\n"+
		"--- UNFINISHED: TestHung\npanic: test timed out\nFAIL\tb\n1 passed, 1 failed, 1 skipped\n", out.String())
	assert.Equal(t, "  a: no corpus (TestCorpus)\n", skipped.String())
	assert.Equal(t, "b: TestBad\n    b_test.go:3: wrong\nb: TestHung\n    panic: test timed out\n", failed.String())
}

func TestTheCauseIsPickedFromAmongTheLogs(t *testing.T) {
	assert.Equal(t, "    Error Trace:\ta_test.go:9\n    Error:      \tnot equal\n", cause([]string{
		"    a_test.go:1: the cluster is well\n",
		"    a_test.go:9: \n",
		"        \tError Trace:\ta_test.go:9\n",
		"        \tError:      \tnot equal\n",
		"    a_test.go:20: the master's log\n",
		"        level=INFO\n",
	}))
	assert.Empty(t, cause([]string{"--- FAIL: TestParent (0.00s)\n"}))
}
