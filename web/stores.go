package web

import "serviced/facade"

func storeRoutes(f *facade.Facade) []route {
	const only = "a JSON object with no other fields than "
	add := withSecretBody(f.Stores.Add, only+"Location, Master, Encrypt, Endpoint, Region, AccessKey and SecretKey")
	setKeys := withSecretBody(f.Stores.SetKeys, only+"AccessKey and SecretKey")
	return []route{
		{get, "/snapshot-stores", "store.list", viewer, "The snapshot stores", plain(f.Stores.List)},
		{post, "/snapshot-stores/:id", "store.add", admin | clusterWide, "Add a snapshot store", add},
		{remove, "/snapshot-stores/:id", "store.remove", admin | clusterWide, "Remove a snapshot store", byID(f.Stores.Remove)},
		{post, "/snapshot-stores/:id/use", "store.use", admin | clusterWide, "Send new snapshots to a store", byID(f.Stores.Use)},
		{put, "/snapshot-stores/:id/keys", "store.set-keys", admin | clusterWide, "Replace a store's keys", setKeys},
	}
}
