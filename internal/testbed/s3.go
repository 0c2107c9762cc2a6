package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// What every S3 server has. It accepts both pairs of keys.
const (
	S3Bucket = "snapshots"
	S3Region = "us-east-1"

	S3AccessKey      = "first-key"
	S3SecretKey      = "first-secret"
	S3OtherAccessKey = "second-key"
	S3OtherSecretKey = "second-secret"
)

// An S3 is a real server, SeaweedFS, with one empty bucket. It may hold up writes for its first 15 s, so start it early.
type S3 struct {
	ns      *Namespace
	address string
	scratch *Scratch
	command []string
	sockets []string // which it puts in /tmp whatever it is told
	process *Process
}

// S3ForTest starts a server that lasts for the test.
func S3ForTest(t testing.TB, ns *Namespace, ip string) *S3 {
	t.Helper()
	s, err := StartS3(ns, ip)
	Require(t, err)
	closeWithTest(t, s)
	return s
}

// StartS3 starts a server in a namespace, at ip or else 127.0.0.1, and returns once its bucket takes objects.
func StartS3(ns *Namespace, ip string) (*S3, error) {
	if ns == nil {
		return nil, errors.New("an S3 server needs a namespace with no route out")
	}
	weed, err := exec.LookPath("weed")
	if err != nil {
		return nil, fmt.Errorf("weed (conda-forge's package seaweedfs, which scripts/install-tools puts in .cache/conda/bin) is %w", ErrUnavailable)
	}
	scratch, err := NewScratch()
	if err != nil {
		return nil, err
	}
	s := &S3{ns: ns, scratch: scratch}
	if err = s.configure(weed, cmp.Or(ip, "127.0.0.1")); err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, s.Log()), s.Close())
	}
	return s, nil
}

func (s *S3) configure(weed, ip string) error {
	portFlags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports, err := FreePorts(s.ns, ip, len(portFlags))
	if err != nil {
		return err
	}
	s.address = net.JoinHostPort(ip, strconv.Itoa(ports[0]))
	s.command = []string{
		weed, "-logtostderr", "server", "-s3", "-ip=" + ip, "-dir=" + s.scratch.Path(), "-s3.config=" + s.scratch.Path("s3.json"),
		"-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0", "-volume.max=64", "-master.volumeSizeLimitMB=1024", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + s.scratch.Path("filer.sock"), "-s3.localSocket=" + s.scratch.Path("s3.sock"),
	}
	for i, flag := range portFlags {
		s.command = append(s.command, fmt.Sprintf("-%s=%d", flag, ports[i]))
		if part, ok := strings.CutSuffix(flag, ".port.grpc"); ok {
			s.sockets = append(s.sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[i]))
		}
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"], "credentials": [
		{"accessKey": %q, "secretKey": %q}, {"accessKey": %q, "secretKey": %q}]}]}`, S3AccessKey, S3SecretKey, S3OtherAccessKey, S3OtherSecretKey)
	return os.WriteFile(s.scratch.Path("s3.json"), []byte(identities), 0o600)
}

// Endpoint is the server's URL within its namespace.
func (s *S3) Endpoint() string { return "http://" + s.address }

// Start starts the server unless it is running, and waits until its bucket takes objects.
func (s *S3) Start() (err error) {
	if s.process.Running() {
		return nil
	}
	cmd := s.scratch.Command(s.command[0], s.command[1:]...)
	cmd.Dir = s.scratch.Path()
	if s.process, err = StartLogged(s.ns, cmd, s.scratch.Path("log")); err != nil {
		return err
	}
	client, err := minio.New(s.address, &minio.Options{
		Creds: credentials.NewStaticV4(S3AccessKey, S3SecretKey, ""), Region: S3Region, MaxRetries: 1,
		Transport: &http.Transport{DialContext: s.ns.DialContext, DisableKeepAlives: true},
	})
	if err != nil {
		return err
	}
	return s.process.Await(func() error { return tryBucket(client) })
}

func tryBucket(client *minio.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	exists, err := client.BucketExists(ctx, S3Bucket)
	if err == nil && !exists {
		err = client.MakeBucket(ctx, S3Bucket, minio.MakeBucketOptions{})
	}
	if err != nil {
		return err
	}
	const probe, size = "probe", 64 << 10 // too large to be kept with its name, so it needs the volume server
	if _, err := client.PutObject(ctx, S3Bucket, probe, strings.NewReader(strings.Repeat("x", size)), size, minio.PutObjectOptions{}); err != nil {
		return err
	}
	return client.RemoveObject(ctx, S3Bucket, probe, minio.RemoveObjectOptions{})
}

// Stop kills the server. Its data stays.
func (s *S3) Stop() {
	s.process.Kill()
	for _, socket := range s.sockets {
		_ = os.Remove(socket) // it may never have been made
	}
}

// Log returns the end of the server's log.
func (s *S3) Log() string { return Tail(s.scratch.Path("log"), 30) }

// Close ends the server, and removes its files.
func (s *S3) Close() error {
	s.Stop()
	return s.scratch.Close()
}
