package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"serviced/internal/testbed"
)

// The simulated nodes send no heartbeats, hence the grace.
const nomadConfig = `
data_dir = %q
bind_addr = "127.0.0.1"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 1
  heartbeat_grace = "1h"
}
`

const nomadJob = `{"Job": {"ID": "s%d", "Datacenters": ["dc1"], "TaskGroups": [{"Name": "g", "Count": %d, "Update": {"MaxParallel": 0},
	"Tasks": [{"Name": "t", "Driver": "docker", "Config": {"image": "x"}, "Resources": {"CPU": %d, "MemoryMB": %d}}]}]}}`

// placeNomad runs a Nomad server in a network namespace of its own, where it can reach nothing. It calls then, if given, once all is placed.
func placeNomad(ctx context.Context, program string, load workload, then func(*testbed.Namespace) error) (*result, error) {
	dir, err := os.MkdirTemp("", "serviced-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ns, err := testbed.NewNamespace()
	if err != nil {
		return nil, err
	}
	defer ns.Close()
	config, logPath := filepath.Join(dir, "nomad.hcl"), filepath.Join(dir, "nomad.log")
	if err := os.WriteFile(config, fmt.Appendf(nil, nomadConfig, filepath.Join(dir, "nomad")), 0o600); err != nil {
		return nil, err
	}
	server, err := testbed.StartLogged(ns, exec.CommandContext(ctx, program, "agent", "-config", config), logPath)
	if err != nil {
		return nil, err
	}
	defer server.Kill()
	rest := nomadAPI{&http.Client{Transport: &http.Transport{DialContext: ns.DialContext, MaxIdleConnsPerHost: clients}}}
	if err := server.Await(func() error { return rest.hasLeader(ctx) }); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, testbed.Tail(logPath, 20))
	}
	time.Sleep(time.Second) // a new leader is still setting itself up
	if err := registerNodes(ctx, ns, load.hosts); err != nil {
		return nil, fmt.Errorf("register nodes: %w", err)
	}
	measured, err := load.measure(ctx, func(ctx context.Context, i int) error {
		return rest.call(ctx, http.MethodPost, "/v1/jobs", fmt.Sprintf(nomadJob, i, load.instances, instanceMillicores, instanceMiB), new(any))
	}, rest.placed)
	if err != nil {
		return nil, err
	}
	if measured.PeakMiB, err = peakMiB(server.Pid()); err == nil && then != nil {
		err = then(ns)
	}
	return measured, err
}

type nomadAPI struct{ client *http.Client }

func (n nomadAPI) call(ctx context.Context, method, path, body string, out any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:4646"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	data, err := fetch(n.client, request)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, out)
}

func (n nomadAPI) hasLeader(ctx context.Context) error {
	var leader string
	if err := n.call(ctx, http.MethodGet, "/v1/status/leader", "", &leader); err != nil || leader != "" {
		return err
	}
	return errors.New("there is no leader")
}

func (n nomadAPI) placed(ctx context.Context) (count int, err error) {
	var jobs []struct {
		JobSummary struct {
			Summary map[string]struct{ Starting int }
		}
	}
	err = n.call(ctx, http.MethodGet, "/v1/jobs", "", &jobs)
	for _, job := range jobs {
		count += job.JobSummary.Summary["g"].Starting
	}
	return count, err
}

// registerNodes uses Nomad's own RPC, as its HTTP API cannot make a node.
func registerNodes(ctx context.Context, ns *testbed.Namespace, count int) error {
	conn, err := ns.DialContext(ctx, "tcp", "127.0.0.1:4647")
	if err != nil {
		return err
	}
	defer conn.Close()
	const plainRPC = 1
	if _, err := conn.Write([]byte{plainRPC}); err != nil {
		return err
	}
	type object = map[string]any
	replies := msgpack.NewDecoder(conn)
	for i := range count {
		node := object{
			"ID": fmt.Sprintf("%08x-0000-4000-8000-000000000001", i), "SecretID": fmt.Sprintf("%08x-0000-4000-8000-000000000002", i),
			"Datacenter": "dc1", "Name": fmt.Sprint("n", i), "Status": "ready", "ReservedResources": object{},
			"Attributes": object{"kernel.name": "linux", "nomad.version": "1.6.3"},
			"Drivers":    object{"docker": object{"Detected": true, "Healthy": true}},
			"NodeResources": object{
				"Cpu": object{"CpuShares": hostCores * 1000}, "Memory": object{"MemoryMB": hostMiB}, "Disk": object{"DiskMB": 10_000_000},
				"Networks": []object{{"Mode": "host", "Device": "lo", "CIDR": "127.0.0.1/32", "IP": "127.0.0.1", "MBits": 1000}},
			},
		}
		var request strings.Builder
		var head struct{ Error string }
		err := msgpack.NewEncoder(&request).EncodeMulti(object{"ServiceMethod": "Node.Register", "Seq": i}, object{"Node": node, "Region": "global"})
		if err == nil {
			_, err = io.WriteString(conn, request.String())
		}
		if err == nil {
			err = errors.Join(replies.Decode(&head), replies.Skip())
		}
		if err != nil || head.Error != "" {
			return errors.Join(fmt.Errorf("node %d: %s", i, head.Error), err)
		}
	}
	return nil
}
