package gateway

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/internal/route"
)

func TestOverlayPutsWhatTheHostKnowsFirst(t *testing.T) {
	far := route.Backend{HostID: "b", Key: "web-1-1", Index: 1, IP: "172.17.0.2"}
	table := &route.Table{Outline: route.Outline{Served: []string{"api", "web"}}, Services: map[string]*route.Service{
		"web": {Backends: []route.Backend{{HostID: "a", Key: "web-0-1", IP: "172.17.0.2"}, far, {HostID: "a", Key: "web-2-2", Index: 2}}},
		"api": {Backends: []route.Backend{far}},
	}}
	got := overlay(table, "a", []route.Local{
		{Service: "web", Key: "web-2-2", Index: 2, Standing: route.Leaving},
		{Service: "web", Key: "web-0-3", IP: "172.17.0.3"},
	})
	assert.Equal(t, []route.Backend{
		{HostID: "a", Key: "web-0-3", IP: "172.17.0.3"}, far, {HostID: "a", Key: "web-2-2", Index: 2, Standing: route.Leaving},
	}, got.Services["web"].Backends)
	assert.Same(t, table.Services["api"], got.Services["api"])
	assert.Equal(t, "web-0-1", table.Services["web"].Backends[0].Key, "the table is shared")
}
