package edge

import (
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClientsBeyondTheLimitAreReset(t *testing.T) {
	r := newRig(t)
	r.clients.quota.Limit = 1
	r.shop(r.app("a", nil).Backend)
	first := r.dial(r.plain())
	first.get("shop")
	second, err := net.Dial("tcp", r.plain())
	if err == nil {
		_, err = io.ReadAll(wireOf(t, second))
	}
	assert.ErrorIs(t, err, syscall.ECONNRESET)
	assert.Equal(t, "a", first.get("shop").body)
	first.Close()
	eventually(t, "there is room again", func() bool { return len(r.clients.all()) == 0 })
	assert.Equal(t, "a", r.dial(r.plain()).get("shop").body)
}

func TestRequestsBeyondTheLimitOnLinksAreRefused(t *testing.T) {
	r := newRig(t)
	r.targets.quota.Limit = 1
	arrived := make(chan struct{})
	r.shop(r.app("a", func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/slow" {
			close(arrived)
			<-req.Context().Done()
		}
	}).Backend)
	slow := r.dial(r.plain()).say("GET /slow HTTP/1.1\r\nHost: shop\r\n\r\n")
	<-arrived
	w := r.dial(r.plain())
	assert.Equal(t, http.StatusServiceUnavailable, w.get("shop").status)
	slow.Close()
	eventually(t, "there is room again", func() bool { return r.targets.quota.Used() == 0 })
	assert.Equal(t, http.StatusOK, w.get("shop").status)
}
