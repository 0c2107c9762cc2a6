package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"serviced/domain"
	"serviced/domain/api"
)

func publish(db, web *domain.Service) {
	db.Endpoints = []domain.Endpoint{{
		Name: "sql", Application: "sql", Purpose: domain.PurposeExport, PortNumber: 5432, Protocol: domain.TCP,
		AddressConfig: domain.AddressConfig{Port: 5432, Protocol: domain.TCP},
	}}
	web.DependsOn = []string{"db"}
}

func TestAWaitForAnAddressFailsNoRevision(t *testing.T) {
	for _, address := range []domain.Address{{}, {IP: "10.0.0.9"}} {
		s := newScene(t, publish)
		control := s.app.Controls["db"]
		control.Address = address
		s.app.Controls["db"] = control
		message := s.after(time.Hour, api.RolloutStored).Message
		assert.Contains(t, message, "serviced service assign-ip db")
		assert.Contains(t, message, "web was not judged: it depends on")
	}
}

func TestAnInstanceAtAnOldAddressProvesNothing(t *testing.T) {
	s := newScene(t, publish)
	s.run("web", 0, healthy)
	s.run("web", 1, healthy)
	db := s.run("db", 0, healthy)
	control := s.app.Controls["db"]
	control.Address, db.Address = domain.Address{IP: "10.0.0.2", HostID: db.Host.ID}, "10.0.0.1"
	s.app.Controls["db"] = control
	s.after(0, api.RolloutRolling)
	db.Address = "10.0.0.2"
	s.after(0, api.RolloutHealthy)
}
