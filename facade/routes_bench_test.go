package facade_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"serviced/internal/await"
	"serviced/internal/route"
)

// BenchmarkRoutes times one change from a host's report to the tables of 500 hosts, which run 10,000 instances
// of 100 applications and all serve them. The hosts' own work of reading it is counted too.
func BenchmarkRoutes(b *testing.B) {
	m := newMaster(b)
	var webs, dbs []string
	for i := range 100 {
		m.deploy(fmt.Sprint("d", i), strings.Replace(storefront, "shop", fmt.Sprint("shop", i), 1), true)
		webs, dbs = append(webs, m.id(fmt.Sprintf("d%d/front/web", i))), append(dbs, m.id(fmt.Sprintf("d%d/front/db", i)))
	}
	var hosts []*host
	for i := range 500 {
		h := m.addHost(fmt.Sprint("h", i))
		for j := range 20 {
			service := dbs[(i+j*5)%100]
			if j < 4 {
				service = webs[(i+j*5)%100]
			}
			a := h.give(service, i*20+j)
			h.report.Instances[a.Key()] = upAt("172.17.0.2")
		}
		h.write()
		h.say(h.work.Assignments[0], upAt("172.17.0.2"))
		hosts = append(hosts, h)
	}
	var told sync.WaitGroup
	told.Add(len(hosts))
	address := m.serveCalls()
	for _, h := range hosts {
		heard := await.NewSignal()
		m.subscribe(address, h.id, func(*route.Table) {
			told.Done()
			heard.Wake()
		})
		<-heard
	}
	for i := 0; b.Loop(); i++ {
		told.Add(len(hosts))
		hosts[0].say(hosts[0].work.Assignments[0], upAt(fmt.Sprint("172.18.0.", 1+i%2)))
		told.Wait()
	}
}
