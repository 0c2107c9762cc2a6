package mesh

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/internal/route"
)

func TestAdmit(t *testing.T) {
	table := &route.Table{
		Services: map[string]*route.Service{"web": {Public: []route.Publication{{Endpoint: "http"}, {Endpoint: "quic"}}}},
		Outline:  route.Outline{Members: []string{"a", "b"}},
	}
	web := func(change func(*route.Local)) *route.Local {
		local := &route.Local{App: "shop", Service: "web", IP: "172.17.0.2", Offers: []domain.Offer{
			{Name: "http", Port: 80}, {Name: "admin", Port: 81}, {Name: "quic", Port: 443, UDP: true},
		}}
		change(local)
		return local
	}
	healthy := web(func(*route.Local) {})
	unready := web(func(l *route.Local) { l.Standing = route.Unready })
	leaving := web(func(l *route.Local) { l.Standing = route.Leaving })
	process := web(func(l *route.Local) { l.IP, l.Offers[0].Actual = "127.0.0.1", 30080 })
	pass, edge := caller{app: "shop", hostID: "b"}, caller{hostID: "b"}

	for name, c := range map[string]struct {
		instance *route.Local
		from     caller
		port     uint16
		refusal  string
	}{
		"a pass reaches an export":            {healthy, pass, 81, ""},
		"a pass reaches any port":             {healthy, pass, 5432, ""},
		"a pass reaches the unready":          {unready, pass, 80, ""},
		"a pass does not reach the leaving":   {leaving, pass, 80, ErrLeaving.Error()},
		"another application's pass":          {leaving, caller{app: "blog", hostID: "b"}, 80, "no such instance"},
		"a removed host's pass":               {healthy, caller{app: "shop", hostID: "c"}, 80, "not a member"},
		"a removed host":                      {healthy, caller{hostID: "c"}, 80, "not a member"},
		"a master":                            {healthy, caller{}, 80, "not a member"},
		"no instance":                         {nil, pass, 80, "no such instance"},
		"no address":                          {web(func(l *route.Local) { l.IP = "" }), pass, 80, "no address"},
		"an edge reaches what is published":   {healthy, edge, 80, ""},
		"an edge reaches no other export":     {healthy, edge, 81, "no virtual host or public port"},
		"an edge reaches no other port":       {healthy, edge, 22, "no virtual host or public port"},
		"an edge reaches no port of UDP":      {healthy, edge, 443, "no virtual host or public port"},
		"an edge reaches no unknown service":  {web(func(l *route.Local) { l.Service = "db" }), edge, 80, "no virtual host or public port"},
		"an edge does not reach the unready":  {unready, edge, 80, ErrUnready.Error()},
		"an edge does not reach the leaving":  {leaving, edge, 80, ErrLeaving.Error()},
		"a process is reached where it is":    {process, edge, 30080, ""},
		"a process does not open up its host": {process, pass, 80, "does not export port 80"},
	} {
		if err := admit(table, c.instance, c.from, c.port); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}
