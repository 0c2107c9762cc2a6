package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"serviced/internal/testbed"
)

// HAProxy does what a virtual host does: it chooses by name, and names the client.
const haproxyConfig = `
global
  maxconn 1000
defaults
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
frontend in
  bind %s
  http-request set-header X-Forwarded-For %%[src]
  http-request set-header X-Real-IP %%[src]
  http-request set-header X-Forwarded-Proto http
  http-request set-header X-Forwarded-Host %%[req.hdr(host)]
  use_backend out if { req.hdr(host) -i %s }
backend out
  http-reuse always
  server one %s
`

// peers are the paths of the other programs.
type peers struct{ wrk, haproxy string }

func findPeers() (peers, error) {
	wrk, wrkErr := testbed.Program("wrk", "wrk")
	haproxy, err := testbed.Program("haproxy", "haproxy")
	return peers{wrk, haproxy}, errors.Join(wrkErr, err)
}

// vhostResult is in requests a second.
type vhostResult struct {
	Serviced         float64 `json:"per_second"`
	HAProxy          float64 `json:"haproxy_per_second"`
	Direct           float64 `json:"direct_per_second"`
	PercentOfHAProxy float64 `json:"percent_of_haproxy"`
}

func (r vhostResult) String() string {
	return fmt.Sprintf("%.0f requests/s = %.0f%% of HAProxy's %.0f; direct %.0f", r.Serviced, r.PercentOfHAProxy, r.HAProxy, r.Direct)
}

func (l *lab) measureVHost(ctx context.Context, o proxyOptions, peers peers, name, backendIP string) (vhostResult, error) {
	edge, peer, direct := l.near.ip+":80", l.near.ip+":81", net.JoinHostPort(backendIP, strconv.Itoa(httpPort))
	config := l.scratch.Path("haproxy.cfg")
	if err := os.WriteFile(config, fmt.Appendf(nil, haproxyConfig, peer, name, direct), 0o600); err != nil {
		return vhostResult{}, err
	}
	haproxy, err := testbed.StartLogged(l.near.network, l.scratch.Command(peers.haproxy, "-db", "-f", config), config+".log")
	if err != nil {
		return vhostResult{}, err
	}
	defer haproxy.Kill()

	var contestants []func() (float64, error)
	for _, address := range []string{edge, peer, direct} {
		if err := whenReady(ctx, func() error { return l.fetch(ctx, address, name) }); err != nil {
			return vhostResult{}, fmt.Errorf("ask %s for %s: %w\n%s", address, name, err, testbed.Tail(config+".log", 10))
		}
		contestants = append(contestants, func() (float64, error) {
			report, err := output(l.near.network, exec.CommandContext(ctx, peers.wrk,
				"-t1", fmt.Sprint("-c", o.connections), fmt.Sprint("-d", o.seconds), "--timeout", "10s", "-H", "Host: "+name, "http://"+address+"/"))
			if err != nil {
				return 0, err
			}
			return readWrk(report)
		})
	}
	rates, err := medians(ctx, o.rounds, contestants...)
	if err != nil {
		return vhostResult{}, err
	}
	return vhostResult{round(rates[0], 0), round(rates[1], 0), round(rates[2], 0), round(100*rates[0]/rates[1], 0)}, nil
}

func (l *lab) fetch(ctx context.Context, address, name string) error {
	conn, err := l.near.network.DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", name)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

var wrkRate = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)

// readWrk refuses a run in which any request failed, since errors are fast.
func readWrk(report string) (float64, error) {
	match := wrkRate.FindStringSubmatch(report)
	if match == nil || strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
		return 0, fmt.Errorf("requests failed:\n%s", report)
	}
	return strconv.ParseFloat(match[1], 64)
}
