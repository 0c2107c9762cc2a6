package shift

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/internal/rpc"
	"serviced/internal/workerapi"
	"serviced/node/internal/instance"
)

var errAway = domain.Errorf(domain.Unavailable, "no master answers")

// rig is a shift on a fake clock, and stands in for its masters.
type rig struct {
	*Shift
	t     *testing.T
	lists chan []rpc.ListedShare

	mu sync.Mutex
	// answer is that to each report. With Uncertain the report is stored as well.
	answer   func(rpc.ShareReport) error
	elapsed  map[string][]float64
	finished map[string]string
	notes    []string
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, lists: make(chan []rpc.ListedShare), elapsed: map[string][]float64{}, finished: map[string]string{}}
		r.answerWith(nil)
		r.Shift = newShift(Config{Worker: instance.Worker{Capacity: 5, Index: 2}, Run: 3, Masters: r, Changed: func() {}, Note: func(note string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.notes = append(r.notes, note)
		}})
		defer r.Close()
		test(r)
	})
}

func (r *rig) Shares(ctx context.Context, _ rpc.SharesRequest) (*rpc.ShareList, error) {
	select {
	case list := <-r.lists:
		return &rpc.ShareList{Shares: list}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *rig) ReportShare(_ context.Context, report rpc.ShareReport) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.answer(report)
	if err != nil && domain.KindOf(err) != domain.Uncertain {
		return err
	}
	encoded, _ := json.Marshal(report)
	assert.Less(r.t, len(encoded), rpc.MaxShareReportBytes)
	assert.Equal(r.t, 3, report.Worker.Run)
	for _, m := range report.Metrics[len(r.elapsed[report.Share])-report.Before:] {
		r.elapsed[report.Share] = append(r.elapsed[report.Share], m.Elapsed)
	}
	if report.Finished {
		r.finished[report.Share] = report.Error
	}
	return err
}

func (r *rig) answerWith(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = func(rpc.ShareReport) error { return err }
}

// pass lets time go by, after which the rig's fields may be read.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// list takes IDs, with a ! after those that are to stop.
func (r *rig) list(ids ...string) {
	var list []rpc.ListedShare
	for _, id := range ids {
		id, stop := strings.CutSuffix(id, "!")
		list = append(list, rpc.ListedShare{ShareOrder: domain.ShareOrder{ID: id, Amount: 1}, Stop: stop})
	}
	r.lists <- list
	r.pass(time.Second)
}

func (r *rig) callAs(authorization, call, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(call, " ")
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	r.handler()(reply, request)
	return reply
}

func (r *rig) must(status int, call, body string) string {
	r.t.Helper()
	reply := r.callAs("Bearer "+r.token, call, body)
	require.Equal(r.t, status, reply.Code, "%s: %s", call, reply.Body)
	return reply.Body.String()
}

func (r *rig) begin(ids ...string) {
	r.must(http.StatusOK, "POST /v1/register", "")
	r.list(ids...)
}

func (r *rig) orders(after int) (texts []string) {
	var got workerapi.Orders
	require.NoError(r.t, json.Unmarshal([]byte(r.must(http.StatusOK, fmt.Sprint("GET /v1/orders?after=", after), "")), &got))
	require.NotNil(r.t, got.Orders)
	for _, o := range got.Orders {
		texts = append(texts, fmt.Sprintf("%d %s %s", o.Number, o.Type, o.Share.ID))
	}
	return texts
}

func (r *rig) measure(id string, elapsed int) {
	r.t.Helper()
	r.must(http.StatusNoContent, "POST /v1/metrics", fmt.Sprintf(`{"Share": %q, "Elapsed": %d}`, id, elapsed))
}

func (r *rig) finish(id, failure string) {
	r.t.Helper()
	r.must(http.StatusNoContent, "POST /v1/finish", fmt.Sprintf(`{"Share": %q, "Error": %q}`, id, failure))
}

func TestBadCallsAreRefusedWithTheirCause(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, authorization := range []string{"", "Bearer ", "Bearer x" + r.token, r.token, "Basic " + r.token} {
			assert.Equal(t, http.StatusUnauthorized, r.callAs(authorization, "POST /v1/register", "").Code)
		}
		assert.Contains(t, r.must(409, "GET /v1/orders?after=0", ""), "has not registered")
		assert.False(t, r.State().Registered)
		r.begin("a", "done")
		assert.JSONEq(t, `{"Capacity": 5, "Index": 2}`, r.must(200, "POST /v1/register", "{}"))
		r.finish("done", "")
		for _, c := range []struct {
			status            int
			call, body, cause string
		}{
			{404, "GET /v1/finish", "", "there is no call GET /v1/finish"},
			{400, "GET /v1/orders", "", "0 at first"},
			{400, "GET /v1/orders?after=-1", "", "0 at first"},
			{400, "GET /v1/orders?after=3", "", "the last order was 2"},
			{400, "POST /v1/finish", "", "no body"},
			{400, "POST /v1/finish", "{}", "no Share"},
			{400, "POST /v1/finish", `{"Share": "a", "Eror": "x"}`, `unknown field "Eror"`},
			{400, "POST /v1/finish", `{"Share": "a"} {}`, "more than one"},
			{400, "POST /v1/finish", `{"Share": "a", "Error": "` + strings.Repeat("x", workerapi.MaxBody) + `"}`, "over 1 MB"},
			{404, "POST /v1/finish", `{"Share": "b"}`, `no share "b"`},
			{404, "POST /v1/metrics", `{"Share": "b"}`, `no share "b"`},
			{400, "POST /v1/metrics", `{"Share": "a", "Successes": 1}`, "Successes"},
			{409, "POST /v1/metrics", `{"Share": "done"}`, "is finished"},
		} {
			var failure workerapi.Failure
			require.NoError(t, json.Unmarshal([]byte(r.must(c.status, c.call, c.body)), &failure))
			assert.Contains(t, failure.Error, c.cause)
		}
		r.pass(time.Second)
		assert.Empty(t, r.elapsed)
		assert.Equal(t, map[string]string{"done": ""}, r.finished)
	})
}

func TestListsBecomeOrders(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin("a", "b", "late!")
		assert.Equal(t, []string{"1 start a", "2 start b"}, r.orders(0))
		assert.Equal(t, map[string]string{"late": ""}, r.finished, "it is finished without the worker")
		r.must(404, "POST /v1/finish", `{"Share": "late"}`)

		r.list("a!", "c")
		r.list("a!", "c", "b")
		assert.Equal(t, []string{"3 stop a", "4 start c", "5 stop b"}, r.orders(2))
		r.measure("b", 1)
		r.finish("b", "")
		r.measure("a", 1)
		r.finish("a", "oops")
		r.finish("a", "")
		r.list("a!", "c")
		assert.Equal(t, map[string][]float64{"a": {1}}, r.elapsed)
		assert.Equal(t, map[string]string{"late": "", "a": "oops"}, r.finished)
		assert.Equal(t, []string{"4 start c"}, r.orders(0), "only what is unfinished is told again")

		r.WindDown()
		r.list("c", "d")
		began := time.Now()
		assert.Empty(t, r.orders(5))
		assert.Equal(t, workerapi.OrdersWait, time.Since(began))
	})
}

func TestAWaitingCallHearsAtOnceAndIsNoSilence(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin()
		assert.Equal(t, time.Second, r.State().Silence)
		got := make(chan []string, 1)
		go func() { got <- r.orders(0) }()
		r.pass(10 * time.Second)
		assert.Zero(t, r.State().Silence)
		r.list("a")
		require.Len(t, got, 1)
		assert.Equal(t, []string{"1 start a"}, <-got)
	})
}

func TestReportsOutlastAnOutageAndCountOnce(t *testing.T) {
	for _, failure := range []error{errAway, domain.Errorf(domain.Uncertain, "no master answers any more")} {
		withRig(t, func(r *rig) {
			r.begin("a")
			r.answerWith(failure)
			var want []float64
			for second := range 20 {
				r.measure("a", second)
				want = append(want, float64(second))
				r.pass(time.Second)
			}
			r.finish("a", "")
			assert.False(t, r.State().Flushed)
			assert.Contains(t, r.State().Problem, "no master answers")
			r.answerWith(nil)
			r.pass(2 * longestPause)
			assert.Equal(t, want, r.elapsed["a"])
			assert.Contains(t, r.finished, "a")
			assert.True(t, r.State().Flushed)
			assert.Empty(t, r.State().Problem)
			assert.Len(t, r.notes, 1)
		})
	}
}

func TestRefusedReportsHoldNothingUp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.answer = func(report rpc.ShareReport) error {
			switch {
			case report.Share == "gone":
				return domain.Errorf(domain.NotFound, "it is another's")
			case len(report.Metrics) > 0 && report.Metrics[0].Elapsed == 1:
				return domain.Errorf(domain.Invalid, "a newer master is stricter")
			}
			return nil
		}
		r.begin("gone", "a")
		r.measure("gone", 1)
		r.measure("a", 1)
		r.pass(time.Second)
		assert.Equal(t, []string{"3 stop gone"}, r.orders(2))
		r.measure("a", 2)
		r.finish("a", "")
		r.pass(time.Second)
		assert.Equal(t, map[string][]float64{"a": {2}}, r.elapsed)
		assert.Equal(t, map[string]string{"a": ""}, r.finished)
		assert.True(t, r.State().Flushed)
	})
}

func TestTheQueueIsBoundedButKeepsAFinish(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin("a")
		r.answerWith(errAway)
		large := func(char string) string {
			m := workerapi.Metrics{Share: "a", Metrics: domain.Metrics{Errors: map[string]int64{}}}
			for i := range 200 {
				m.Errors[fmt.Sprint(i, strings.Repeat("x", 4000))] = 0
			}
			text, _ := json.Marshal(m)
			return strings.ReplaceAll(string(text), "x", char)
		}
		assert.Contains(t, r.must(400, "POST /v1/metrics", large("<")), "over 1 MB", "it would be too large for a master")
		for range 7 {
			r.must(204, "POST /v1/metrics", large("x"))
		}
		r.finish("a", "")
		r.answerWith(nil)
		r.pass(2 * longestPause)
		assert.Len(t, r.elapsed["a"], 5)
		assert.Contains(t, r.finished, "a")
		require.Len(t, r.notes, 1)
		assert.Contains(t, r.notes[0], "dropping")
	})
}

func TestOldSharesAreForgotten(t *testing.T) {
	b := book{shares: map[string]*share{}}
	for i := range maxRetired + 10 {
		b.follow([]rpc.ListedShare{{ShareOrder: domain.ShareOrder{ID: fmt.Sprint(i)}}})
	}
	assert.Len(t, b.shares, maxRetired+1)
	assert.Len(t, b.orders, 2*maxRetired+1)
}

func TestListenLeavesDeclaredPortsFree(t *testing.T) {
	var avoided []uint16
	for port := 0; port < 1<<16; port += 4 {
		avoided = append(avoided, uint16(port), uint16(port+1))
	}
	for range 20 {
		listener, err := listen(avoided)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, listener.Addr().(*net.TCPAddr).Port%4, 2)
		require.NoError(t, listener.Close())
	}
}

func TestReportsSayWhenTheShareFirstCame(t *testing.T) {
	b := book{shares: map[string]*share{}}
	for _, offset := range []float64{12, 15} {
		b.follow([]rpc.ListedShare{{ShareOrder: domain.ShareOrder{ID: "a"}, Offset: offset}})
	}
	require.NoError(t, b.finish("a", ""))
	assert.Equal(t, []rpc.ShareReport{{Share: "a", Offset: 12, Finished: true}}, b.due())
}
