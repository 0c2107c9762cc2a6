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

func placeServiced(ctx context.Context, dir string, load workload, progress io.Writer) (*result, error) {
	program := filepath.Join(dir, "serviced")
	if err := build(ctx, program, "serviced"); err != nil {
		return nil, err
	}
	ensemble, err := testbed.StartZooKeeper(testbed.ZooKeeperOptions{})
	if err != nil {
		return nil, err
	}
	defer ensemble.Close()
	data := filepath.Join(dir, "master")
	master, err := testbed.StartLogged(nil, exec.CommandContext(ctx, program,
		"server", "--no-agent", "--zk", ensemble.Addrs()[0], "--data-dir", data, "--listen", "127.0.0.1:0"), data+".log")
	if err != nil {
		return nil, err
	}
	defer master.Kill()
	var rest *client.Client
	if err := master.Await(func() (err error) { rest, err = openClient(data); return err }); err != nil {
		return nil, fmt.Errorf("start the master: %w\n%s", err, testbed.Tail(data+".log", 20))
	}
	defer rest.Close()

	fmt.Fprintf(progress, "joining %d simulated hosts\n", load.hosts)
	hosts, err := joinHosts(ctx, rest, load.hosts)
	defer func() {
		_ = inParallel(context.WithoutCancel(ctx), len(hosts), func(_ context.Context, i int) error {
			if hosts[i] != nil {
				hosts[i].Close()
			}
			return nil
		})
	}()
	if err != nil {
		return nil, err
	}
	measured, err := load.measure(ctx, func(ctx context.Context, i int) error {
		content := fmt.Appendf(nil, templateText, i, load.instances, instanceMillicores/1000.0, instanceMiB)
		_, err := rest.Deploy(ctx, api.Deployment{Template: &api.Document{Content: content}, DeploymentID: fmt.Sprint("d", i), Start: true})
		return err
	}, func(ctx context.Context) (int, error) {
		pool, err := rest.Pool(ctx, domain.DefaultPool)
		return pool.Placed, err
	})
	if err != nil {
		return nil, err
	}
	masterMiB, masterErr := peakMiB(master.Pid())
	zooKeeperMiB, zooKeeperErr := peakMiB(ensemble.Pid(0))
	measured.MasterMiB, measured.PeakMiB = masterMiB, masterMiB+zooKeeperMiB
	return measured, errors.Join(masterErr, zooKeeperErr, audit(ensemble.Addrs(), hosts, load))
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
