// Package gateway is the process that holds a host's mesh port and its edge, and the agent's handle on it.
//
// A gateway outlives its agent, so that a restart of that cuts no connection. Each listens on a numbered socket in
// the gateways' directory, over which it takes orders and gives its status as lines of JSON. The highest number serves,
// and lower ones linger until their connections end. Agent and gateway may be of different releases, so
// fields may be added but never change meaning.
package gateway

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"serviced/internal/format"
	"serviced/internal/pki"
	"serviced/internal/route"
)

const (
	settingsFormat format.Version = 1
	// answerPatience is how long either side may take to read a line, and a gateway to start.
	answerPatience = 10 * time.Second
	socketSuffix   = ".sock"
)

// Settings are fixed for the life of a gateway, but Papers replace their Cert.
type Settings struct {
	HostID   string
	CA, Cert []byte
	Key      pki.PrivateKey
	// BindIP is empty for all addresses.
	BindIP string `json:",omitempty"`
	// MeshPort is 0 for any free one.
	MeshPort uint16
	// HTTPPort and HTTPSPort are 0 for none.
	HTTPPort, HTTPSPort uint16
	// NoEdge leaves virtual hosts and public ports to another gateway on the same machine.
	NoEdge bool `json:",omitempty"`
}

// Papers are what changes when a host's certificate is renewed.
type Papers struct {
	Cert []byte
	// Horizon is the time by which the dates of callers' certificates are judged.
	Horizon time.Time
}

// launch is what a gateway reads from disk when it starts.
type launch struct {
	Settings
	// Edition changes with the settings and the binary.
	Edition string
}

// order says what is to be. Whatever is nil stays as it is.
type order struct {
	Routes *route.Update `json:",omitempty"`
	// Whole says that Routes starts from an empty table.
	Whole  bool           `json:",omitempty"`
	Locals *[]route.Local `json:",omitempty"`
	Papers *Papers        `json:",omitempty"`
	// Keep says whether to stand in for the agent in holding virtual IPs.
	Keep *bool `json:",omitempty"`
	// Quiet are the local addresses to get clients off. They lapse with the connection.
	Quiet *[]string `json:",omitempty"`
	// Retire closes the listeners, and Quit soon cuts the connections too.
	Retire bool `json:",omitempty"`
	Quit   bool `json:",omitempty"`
	// Heir is the number of the gateway to which Retire first sends the listeners.
	Heir int `json:",omitempty"`
}

// status is sent on each new connection, and whenever it changes. Its lists are sorted.
type status struct {
	PID     int
	Edition string
	// Started is set by the first order, before which nothing listens, and Routed by the first table.
	Started  bool     `json:",omitempty"`
	Routed   bool     `json:",omitempty"`
	Retired  bool     `json:",omitempty"`
	MeshPort uint16   `json:",omitempty"`
	Problems []string `json:",omitempty"`
	Drained  []string `json:",omitempty"`
	Quiet    []string `json:",omitempty"`
	Keeping  bool     `json:",omitempty"`
}

// line is either end of a connection to a gateway's socket.
type line[In, Out any] struct {
	conn net.Conn
	// heard closes when the connection ends.
	heard chan In
}

func newLine[In, Out any](conn net.Conn) *line[In, Out] {
	l := &line[In, Out]{conn: conn, heard: make(chan In)}
	go func() {
		defer close(l.heard)
		for decoder := json.NewDecoder(conn); ; {
			var message In
			if decoder.Decode(&message) != nil {
				return
			}
			l.heard <- message
		}
	}()
	return l
}

// say ends the connection if it fails, which the reader of heard then sees.
func (l *line[In, Out]) say(message Out) {
	_ = l.conn.SetWriteDeadline(time.Now().Add(answerPatience))
	if json.NewEncoder(l.conn).Encode(message) != nil {
		_ = l.conn.Close()
	}
}

func (l *line[In, Out]) close() {
	_ = l.conn.Close()
	for range l.heard { //nolint:revive // frees the reader
	}
}

// directory holds a host's gateways.
type directory string

func (d directory) join(name string) string { return filepath.Join(string(d), name) }
func (d directory) launchFile() string      { return d.join("settings.json") }
func (d directory) crashFile() string       { return d.join("crash") }
func (d directory) logFile() string         { return d.join("log") }
func (d directory) socket(n int) string     { return d.join(strconv.Itoa(n) + socketSuffix) }

// estateOf is where the gateway of that socket is sent the listeners of older ones.
func estateOf(socket string) string { return strings.TrimSuffix(socket, socketSuffix) + ".heir" }

// sockets are the numbers of the gateways that may be running, in order.
func (d directory) sockets() (numbers []int) {
	entries, _ := os.ReadDir(string(d)) // if it cannot be read, starting a gateway will say why
	for _, entry := range entries {
		if digits, ok := strings.CutSuffix(entry.Name(), socketSuffix); ok {
			if n, err := strconv.Atoi(digits); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return numbers
}
