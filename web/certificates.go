package web

import "serviced/facade"

func certificateRoutes(f *facade.Facade) []route {
	add := withSecretBody(f.Certificates.Add, `{"Chain": {"Content": TEXT}, "Key": {"Content": TEXT}}, with each PEM file in base64`)
	return []route{
		{get, "/certificates", "certificate.list", viewer, "The certificates, without their keys", plain(f.Certificates.List)},
		{put, "/certificates/:id", "certificate.add", admin | clusterWide, "Add or replace a certificate", add},
		{remove, "/certificates/:id", "certificate.remove", admin | clusterWide, "Remove a certificate", byID(f.Certificates.Remove)},
	}
}
