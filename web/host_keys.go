package web

import (
	"cmp"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/facade"
)

func hostKeyRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/hosts", "host.add", admin, "Add a host before its machine joins, and make its key file", withBody(f.Hosts.Add)},
		{get, "/hosts/:id/key", "host.key", viewer, "A host's public key", byID(f.Hosts.Key)},
		{post, "/hosts/:id/key", "host.reset-key", admin, "Make a key file with which a machine becomes the host under a new key", byIDWithBody(f.Hosts.ResetKey)},
	}
}

func newHost(s scene) []act {
	in, _ := s.body.(api.NewHost)
	made, _ := s.result.(api.HostKeyFile)
	pool := s.Pool(cmp.Or(in.PoolID, domain.DefaultPool))
	pool.Place.HostID = made.HostID
	return []act{{words("host", made.HostID, when(in.Address != "", "at "+in.Address), "to pool", pool.Name), pool.Place}}
}
