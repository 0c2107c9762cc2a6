package zookeeper

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// recording is a connection whose other end says the same whatever it is told.
type recording struct {
	net.Conn
	said io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.said.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }
func (recording) Close() error                 { return nil }

func FuzzHandshake(f *testing.F) {
	granted, err := binary.Append(nil, binary.BigEndian, welcome{Length: 36, TimeoutMillis: 5000, ID: 7, PasswordBytes: 16})
	require.NoError(f, err)
	f.Add(granted, int64(0))
	f.Add(granted, int64(8))
	f.Add([]byte("SSH-2.0-\r\n"), int64(0))
	f.Fuzz(func(t *testing.T, reply []byte, session int64) {
		said := bytes.NewReader(reply)
		got, frame, err := handshake(t.Context(), recording{said: said}, ticket{id: session, lastSeen: 5})
		require.EqualValues(t, 5, got.lastSeen)
		if err != nil {
			require.Equal(t, session, got.id)
			return
		}
		require.Equal(t, reply[:len(reply)-said.Len()], frame, "it reads the frame, and no more")
		require.Positive(t, got.timeout)
		require.NotZero(t, got.id)
		require.Contains(t, []int64{0, got.id}, session, "a session is never swapped for another")
	})
}

// FuzzReplies checks that the library gets the server's bytes, and that how they are cut up does not change what was seen.
func FuzzReplies(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x11\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x09\x00\x00\x00\x00x"+
		"\x00\x00\x00\x10\xff\xff\xff\xfe\x00\x00\x00\x00\x00\x00\x00\x0a\x00\x00\x00\x00"), uint8(2))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		read := func(size int) (passed []byte, seen int64) {
			w, buffer := &wire{reader: bufio.NewReader(bytes.NewReader(stream))}, make([]byte, size)
			for {
				n, err := w.readFrame(buffer)
				if passed = append(passed, buffer[:n]...); err != nil {
					return passed, w.lastSeen.Load()
				}
				require.Positive(t, n)
			}
		}
		passed, seen := read(len(stream) + 1)
		require.True(t, bytes.HasPrefix(stream, passed))
		inSteps, seenInSteps := read(int(step) + 1)
		require.Equal(t, passed, inSteps)
		require.Equal(t, seen, seenInSteps)
	})
}

func FuzzServerAddress(f *testing.F) {
	for _, seed := range []string{"zk-1", "zk.example:2281", "::1", "[::1]:1", "zk:0", "zk:1/chroot"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseServer(text)
		if err != nil {
			return
		}
		_, _, err = net.SplitHostPort(address)
		require.NoError(t, err)
		again, err := parseServer(address)
		require.NoError(t, err)
		require.Equal(t, address, again)
	})
}
