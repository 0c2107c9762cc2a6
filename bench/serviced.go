package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"serviced/domain"
	"serviced/domain/api"
	"serviced/internal/simhost"
	"serviced/internal/testbed"
	"serviced/web/client"
)

const templateText = `{"Name": "s%d", "Services": [{"Name": "s%[1]d", "ImageID": "x", "Instances": %d, "CPUCommitment": %g, "RAMCommitment": "%dM"}]}`

// simulation is a real master and ZooKeeper, with simulated hosts.
type simulation struct {
	ensemble *testbed.ZooKeeper
	master   *testbed.Process
	rest     *client.Client
	hosts    []*simhost.Host
}

// simulate runs do on a new cluster.
func simulate(ctx context.Context, dir string, hosts int, progress io.Writer, do func(*simulation) error) (err error) {
	var s simulation
	program := filepath.Join(dir, "serviced")
	if err := build(ctx, program, "serviced"); err != nil {
		return err
	}
	if s.ensemble, err = testbed.StartZooKeeper(testbed.ZooKeeperOptions{}); err != nil {
		return err
	}
	defer s.ensemble.Close()
	data := filepath.Join(dir, "master")
	s.master, err = testbed.StartLogged(nil, exec.CommandContext(ctx, program,
		"server", "--no-agent", "--zk", s.ensemble.Addrs()[0], "--data-dir", data, "--listen", "127.0.0.1:0"), data+".log")
	if err != nil {
		return err
	}
	defer s.master.Kill()
	if err := s.master.Await(func() (err error) { s.rest, err = openClient(data); return err }); err != nil {
		return fmt.Errorf("start the master: %w\n%s", err, testbed.Tail(data+".log", 20))
	}
	defer s.rest.Close()

	fmt.Fprintf(progress, "joining %d simulated hosts\n", hosts)
	s.hosts, err = joinHosts(ctx, s.rest, hosts)
	defer func() {
		_ = inParallel(context.WithoutCancel(ctx), len(s.hosts), func(_ context.Context, i int) error {
			if s.hosts[i] != nil {
				s.hosts[i].Close()
			}
			return nil
		})
	}()
	if err != nil {
		return err
	}
	return do(&s)
}

// place deploys the workload, and times that.
func (s *simulation) place(ctx context.Context, load workload) (*result, error) {
	return load.measure(ctx, func(ctx context.Context, i int) error {
		content := fmt.Appendf(nil, templateText, i, load.instances, instanceMillicores/1000.0, instanceMiB)
		_, err := s.rest.Deploy(ctx, api.Deployment{Template: &api.Document{Content: content}, DeploymentID: fmt.Sprint("d", i), Start: true})
		return err
	}, func(ctx context.Context) (int, error) {
		pool, err := s.rest.Pool(ctx, domain.DefaultPool)
		return pool.Placed, err
	})
}

func placeServiced(ctx context.Context, dir string, load workload, progress io.Writer) (measured *result, err error) {
	err = simulate(ctx, dir, load.hosts, progress, func(s *simulation) (err error) {
		if measured, err = s.place(ctx, load); err != nil {
			return err
		}
		masterMiB, masterErr := peakMiB(s.master.Pid())
		zooKeeperMiB, zooKeeperErr := peakMiB(s.ensemble.Pid(0))
		measured.MasterMiB, measured.PeakMiB = masterMiB, masterMiB+zooKeeperMiB
		return errors.Join(masterErr, zooKeeperErr, audit(s.ensemble.Addrs(), s.hosts, load))
	})
	return measured, err
}

// openClient reads the three settings of the file that a master writes once it is ready.
func openClient(dataDir string) (*client.Client, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, "admin.conf"))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = value
	}
	ca, err := base64.StdEncoding.DecodeString(settings["SERVICED_CA"])
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{Endpoints: []string{settings["SERVICED_ENDPOINT"]}, CA: ca, Token: settings["SERVICED_TOKEN"]})
}

func joinHosts(ctx context.Context, rest *client.Client, count int) ([]*simhost.Host, error) {
	token, err := rest.HostToken(ctx, api.TokenRequest{})
	if err != nil {
		return nil, err
	}
	hosts := make([]*simhost.Host, count)
	err = inParallel(ctx, count, func(ctx context.Context, i int) (err error) {
		hosts[i], err = simhost.Join(ctx, token.Token, fmt.Sprint("n", i), hostCores, hostMiB<<20)
		return err
	})
	if err != nil {
		return hosts, err
	}
	pool, err := rest.Pool(ctx, domain.DefaultPool)
	if err == nil && pool.HostsUp != count {
		err = fmt.Errorf("only %d of %d hosts are up", pool.HostsUp, count)
	}
	return hosts, err
}
