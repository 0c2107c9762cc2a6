package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"serviced/internal/testbed"
)

const (
	kubeAPI       = "https://127.0.0.1:6443"
	kubeScheduler = "https://127.0.0.1:10259"

	kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "bench",
		"clusters": [{"name": "bench", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"users": [{"name": "bench", "user": {"token": %q}}],
		"contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}]}`
	// By default the scheduler allows itself 50 calls a second.
	kubeSchedulerConfig = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
		"leaderElection": {"leaderElect": false}, "clientConnection": {"kubeconfig": %q, "qps": 5000, "burst": 5000}}`
	kubeNode = `{"metadata": {"name": "n%d"}, "status": {"allocatable": {"cpu": "%d", "memory": "%dMi", "pods": "1000"}}}`
	kubePod  = `{"metadata": {"name": "s%d-%d"}, "spec": {"containers": [{"name": "c", "image": "x", "resources": {"requests": {"cpu": "%dm", "memory": "%dMi"}}}]}}`
)

var kubeBound = regexp.MustCompile(`(?m)^scheduler_schedule_attempts_total\{.*result="scheduled".*\} (\S+)$`)

// kube is etcd, an API server and a scheduler, in a network namespace where they can reach nothing.
type kube struct {
	programs string // their directory
	network  *testbed.Namespace
	scratch  *testbed.Scratch
	client   *http.Client
	token    string
	servers  []*testbed.Process
}

// placeKube gives kube-scheduler the workload, as a pod for each instance.
func placeKube(ctx context.Context, programs string, load workload) (measured *result, err error) {
	k := &kube{programs: programs, token: rand.Text()}
	if k.network, err = testbed.NewNamespace(); err != nil {
		return nil, err
	}
	defer k.network.Close()
	if k.scratch, err = testbed.NewScratch(); err != nil {
		return nil, err
	}
	defer k.scratch.Close()
	defer func() {
		for _, server := range k.servers {
			server.Kill()
		}
	}()
	k.client = &http.Client{Transport: &http.Transport{
		DialContext: k.network.DialContext, MaxIdleConnsPerHost: clients,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // the servers are its own, and sign their own certificates
	}}
	if err := k.form(ctx, load.hosts); err != nil {
		return nil, err
	}
	measured, err = load.measure(ctx, func(ctx context.Context, service int) (err error) {
		for i := 0; i < load.instances && err == nil; i++ {
			_, err = k.call(ctx, kubeAPI+"/api/v1/namespaces/default/pods", fmt.Sprintf(kubePod, service, i, instanceMillicores, instanceMiB))
		}
		return err
	}, k.bound)
	for i := 0; i < len(k.servers) && err == nil; i++ {
		var mib int
		mib, err = peakMiB(k.servers[i].Pid())
		measured.PeakMiB += mib
	}
	return measured, err
}

func (k *kube) form(ctx context.Context, hosts int) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	path := k.scratch.Path
	for name, content := range map[string]string{
		"key":       string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"tokens":    k.token + ",bench,bench,system:masters\n",
		"client":    fmt.Sprintf(kubeconfig, kubeAPI, k.token),
		"scheduler": fmt.Sprintf(kubeSchedulerConfig, path("client")),
	} {
		if err := os.WriteFile(path(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	if err := k.start(ctx, "http://127.0.0.1:2379/health", "etcd", "--data-dir", path("etcd")); err != nil {
		return err
	}
	err = k.start(ctx, kubeAPI+"/api/v1/namespaces/default", "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir", path("certificates"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--token-auth-file", path("tokens"),
		"--service-account-issuer=bench", "--service-account-key-file", path("key"), "--service-account-signing-key-file", path("key"),
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition") // no controller runs to satisfy those
	if err != nil {
		return err
	}
	if err := inParallel(ctx, hosts, func(ctx context.Context, i int) error {
		_, err := k.call(ctx, kubeAPI+"/api/v1/nodes", fmt.Sprintf(kubeNode, i, hostCores, hostMiB))
		return err
	}); err != nil {
		return fmt.Errorf("register nodes: %w", err)
	}
	return k.start(ctx, kubeScheduler+"/readyz", "kube-scheduler", "--config", path("scheduler"), "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/readyz,/metrics")
}

// start runs a server, and waits until a URL answers.
func (k *kube) start(ctx context.Context, ready, name string, args ...string) error {
	log := k.scratch.Path(name + ".log")
	server, err := testbed.StartLogged(k.network, k.scratch.Command(filepath.Join(k.programs, name), args...), log)
	if err != nil {
		return err
	}
	k.servers = append(k.servers, server)
	if err := server.Await(func() error { _, err := k.call(ctx, ready, ""); return err }); err != nil {
		return fmt.Errorf("start %s: %w\n%s", name, err, testbed.Tail(log, 20))
	}
	return nil
}

// call is a POST if there is a body.
func (k *kube) call(ctx context.Context, url, body string) (string, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + k.token}}
	data, err := fetch(k.client, request)
	return string(data), err
}

func (k *kube) bound(ctx context.Context) (int, error) {
	metrics, err := k.call(ctx, kubeScheduler+"/metrics", "")
	match := kubeBound.FindStringSubmatch(metrics)
	if match == nil {
		return 0, err
	}
	count, err := strconv.ParseFloat(match[1], 64)
	return int(count), err
}

// fetch reads a reply whole, and takes any but a success for an error.
func fetch(client *http.Client, request *http.Request) ([]byte, error) {
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		return nil, errors.Join(fmt.Errorf("%s %s: %s: %.300s", request.Method, request.URL.Path, reply.Status, data), err)
	}
	return data, nil
}
