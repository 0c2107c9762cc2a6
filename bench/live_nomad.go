package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"serviced/internal/testbed"
)

// This keeps Nomad from looking for clouds, Consul and updates, and its cgroups where the lab removes them. All timings are its own.
const nomadHostConfig = `
name = %[1]q
data_dir = %[2]q
bind_addr = %[3]q
disable_update_check = true
addresses { http = "127.0.0.1" }
advertise { http = "127.0.0.1" }
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = %[4]t
  bootstrap_expect = 1
}
client {
  enabled = true
  servers = [%[5]q]
  network_interface = "eth0"
  cpu_total_compute = 8000
  cgroup_parent = %[6]q
  options {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "docker"
  }
}
plugin "docker" {
  config {
    endpoint = %[7]q
    gc { image = false }
  }
}
`

// Without the spread, Nomad would pack all onto one host.
const nomadSleepers = `{"Job": {"ID": "s", "Datacenters": ["dc1"], "Spreads": [{"Attribute": "${node.unique.id}", "Weight": 100}],
	"TaskGroups": [{"Name": "g", "Count": %d, "Tasks": [{"Name": "t", "Driver": "docker",
		"Config": {"image": %q, "command": %q, "args": [%q]}, "Resources": {"CPU": 50, "MemoryMB": 32}}]}]}}`

func (l *lab) nomad() nomadAPI {
	return nomadAPI{&http.Client{Transport: &http.Transport{DialContext: l.near.network.DialContext, DisableKeepAlives: true}}}
}

func formNomad(ctx context.Context, l *lab, program string) error {
	for _, h := range l.hosts {
		dir, cgroup := l.scratch.Path(h.name), "/"+filepath.Base(l.scratch.Path())+"/"+h.name
		err := os.WriteFile(dir+".hcl", fmt.Appendf(nil, nomadHostConfig, h.name, dir, h.ip, h == l.near, l.near.ip, cgroup, h.engine.Host()), 0o600)
		if err != nil {
			return err
		}
		if h.daemon, err = testbed.StartLogged(h.network, l.scratch.Command(program, "agent", "-config", dir+".hcl"), l.logPath(h)); err != nil {
			return err
		}
		l.undo = append(l.undo, func() error { h.daemon.Kill(); return nil })
		if h == l.near { // a client that finds no leader waits long before it tries again
			if err := whenReady(ctx, func() error { return l.nomad().hasLeader(ctx) }); err != nil {
				return err
			}
		}
	}
	return whenReady(ctx, func() error {
		var nodes []struct {
			Status  string
			Drivers map[string]struct{ Healthy bool }
		}
		err := l.nomad().call(ctx, http.MethodGet, "/v1/nodes", "", &nodes)
		ready := 0
		for _, node := range nodes {
			if node.Status == "ready" && node.Drivers["docker"].Healthy {
				ready++
			}
		}
		return errors.Join(err, allReady(ready, l.hosts))
	})
}

func deployNomad(ctx context.Context, l *lab, count int) error {
	return l.nomad().call(ctx, http.MethodPost, "/v1/jobs", fmt.Sprintf(nomadSleepers, count, testbed.BusyboxImage, sleepProgram, sleepSeconds), new(any))
}
