package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	ledgerFile = "/data/ledger"
	entryBytes = 16
)

// A ledger enters random text first in Redis and then in its own file. So at any one moment the
// two are equal, or Redis is one entry ahead, and copies from two moments are neither.
type ledger struct {
	mu      sync.Mutex
	redis   net.Conn
	replies *bufio.Reader
	file    *os.File
}

func keepLedger(pace time.Duration) {
	redis, err := net.Dial("tcp", "localhost:6379")
	must(err)
	l := &ledger{redis: redis, replies: bufio.NewReader(redis)}
	l.file, err = os.OpenFile(ledgerFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	must(err)
	own, theirs := l.read()
	if len(theirs) == len(own)+entryBytes && bytes.HasPrefix(theirs, own) {
		_, err = l.file.Write(theirs[len(own):])
		must(err)
	}
	found := len(own) / entryBytes
	http.HandleFunc("/ledger", func(w http.ResponseWriter, r *http.Request) {
		own, theirs := l.read()
		first, _ := strconv.Atoi(r.FormValue("first"))
		fmt.Fprintf(w, `{"Found": %d, "Entries": %d, "Agrees": %t, "Sum": "%x"}`,
			found, len(own)/entryBytes, bytes.Equal(own, theirs), sha256.Sum256(own[:min(len(own), first*entryBytes)]))
	})
	go func() {
		for range time.Tick(pace) {
			l.enter(rand.Text()[:entryBytes])
		}
	}()
}

func (l *ledger) enter(entry string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ask("APPEND ledger " + entry)
	_, err := l.file.WriteString(entry)
	must(err)
}

func (l *ledger) read() (own, theirs []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own, err := os.ReadFile(ledgerFile)
	must(err)
	if length := l.ask("GET ledger"); length >= 0 {
		theirs = make([]byte, length+len("\r\n"))
		_, err = io.ReadFull(l.replies, theirs)
		must(err)
		theirs = theirs[:length]
	}
	return own, theirs
}

// ask returns the number that starts the reply.
func (l *ledger) ask(command string) int {
	_, err := fmt.Fprint(l.redis, command, "\r\n")
	must(err)
	reply, err := l.replies.ReadString('\n')
	must(err)
	number, err := strconv.Atoi(reply[1 : len(reply)-len("\r\n")])
	must(err)
	return number
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
