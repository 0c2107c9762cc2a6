package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/swarm"
	"golang.org/x/sync/errgroup"

	"serviced/internal/testbed"
)

// An orchestrator is a contestant that keeps containers running on a lab's hosts.
type orchestrator struct {
	name string
	// form returns once every host can take containers.
	form   func(context.Context, *lab) error
	deploy func(ctx context.Context, l *lab, count int) error
	// replace is for one that notices no loss by itself, and so is told at once.
	replace func(ctx context.Context, hosts []*host, count int) error
}

// orchestrators includes Nomad if its program is given.
func orchestrators(nomad string) []orchestrator {
	all := []orchestrator{
		{
			name:    "engines",
			form:    func(context.Context, *lab) error { return nil },
			deploy:  func(ctx context.Context, l *lab, count int) error { return runContainers(ctx, l.hosts, count) },
			replace: runContainers,
		},
		{name: "swarm", form: formSwarm, deploy: deploySwarm},
		{name: "nomad", form: func(ctx context.Context, l *lab) error { return formNomad(ctx, l, nomad) }, deploy: deployNomad},
		{
			name:   "serviced",
			form:   func(_ context.Context, l *lab) error { return l.startCluster(clusterOptions{}) },
			deploy: func(_ context.Context, l *lab, count int) error { return l.applySleepers(count, 0) },
		},
	}
	return slices.DeleteFunc(all, func(c orchestrator) bool { return c.name == "nomad" && nomad == "" })
}

// runContainers starts containers straight through the engines, in equal shares.
func runContainers(ctx context.Context, hosts []*host, count int) error {
	const atOncePerEngine = 4
	var group errgroup.Group
	group.SetLimit(atOncePerEngine * len(hosts))
	for i := range count {
		group.Go(func() error {
			engine := hosts[i%len(hosts)].engine.Client()
			made, err := engine.ContainerCreate(ctx, &container.Config{Image: testbed.BusyboxImage, Cmd: []string{sleepProgram, sleepSeconds}}, nil, nil, nil, "")
			if err != nil {
				return err
			}
			return engine.ContainerStart(ctx, made.ID, container.StartOptions{})
		})
	}
	return group.Wait()
}

func formSwarm(ctx context.Context, l *lab) error {
	const port = ":2377"
	manager := l.near.engine.Client()
	// An engine that is still in the swarm would replace the containers as they are removed.
	leaveAtEnd := func(h *host) {
		l.undo = append(l.undo, func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sleeperPatience)
			defer cancel()
			return h.engine.Client().SwarmLeave(ctx, true)
		})
	}
	if _, err := manager.SwarmInit(ctx, swarm.InitRequest{ListenAddr: l.near.ip + port, AdvertiseAddr: l.near.ip}); err != nil {
		return err
	}
	leaveAtEnd(l.near)
	cluster, err := manager.SwarmInspect(ctx)
	if err != nil {
		return err
	}
	for _, h := range l.hosts[1:] {
		request := swarm.JoinRequest{ListenAddr: h.ip + port, AdvertiseAddr: h.ip, RemoteAddrs: []string{l.near.ip + port}, JoinToken: cluster.JoinTokens.Worker}
		if err := h.engine.Client().SwarmJoin(ctx, request); err != nil {
			return err
		}
		leaveAtEnd(h)
	}
	return whenReady(ctx, func() error {
		nodes, err := manager.NodeList(ctx, swarm.NodeListOptions{})
		ready := slices.DeleteFunc(nodes, func(n swarm.Node) bool { return n.Status.State != swarm.NodeStateReady })
		return errors.Join(err, allReady(len(ready), l.hosts))
	})
}

func allReady(ready int, hosts []*host) error {
	if ready != len(hosts) {
		return fmt.Errorf("%d of %d hosts are ready", ready, len(hosts))
	}
	return nil
}

func deploySwarm(ctx context.Context, l *lab, count int) error {
	manager := l.near.engine.Client()
	image, err := manager.ImageInspect(ctx, testbed.BusyboxImage) // Swarm tries to pull any image that is not named by its ID
	if err != nil {
		return err
	}
	_, err = manager.ServiceCreate(ctx, swarm.ServiceSpec{
		TaskTemplate: swarm.TaskSpec{ContainerSpec: &swarm.ContainerSpec{Image: image.ID, Args: []string{sleepProgram, sleepSeconds}}},
		Mode:         swarm.ServiceMode{Replicated: &swarm.ReplicatedService{Replicas: new(uint64(count))}},
	}, swarm.ServiceCreateOptions{})
	return err
}
