package web

import "serviced/facade"

func hostKeyRoutes(f *facade.Facade) []route {
	return []route{
		{post, "/hosts", "host.add", admin, "Add a host before its machine joins, and make its key file", withBody(f.Hosts.Add)},
		{get, "/hosts/:id/key", "host.key", viewer, "A host's public key", byID(f.Hosts.Key)},
		{post, "/hosts/:id/key", "host.reset-key", admin, "Make a key file with which a machine becomes the host under a new key", byIDWithBody(f.Hosts.ResetKey)},
	}
}
