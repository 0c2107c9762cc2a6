package mesh

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzPreamble checks that the application's bytes, which follow a request, are left unread.
func FuzzPreamble(f *testing.F) {
	for _, message := range []any{Request{Key: "web-0-1", Port: 80}, answerFor(ErrLeaving)} {
		var stream bytes.Buffer
		require.NoError(f, send(&stream, message))
		f.Add(append(stream.Bytes(), "GET /"...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		var request, again Request
		in := bytes.NewBuffer(stream)
		if receive(in, &request) != nil {
			require.LessOrEqual(t, len(stream)-in.Len(), headerBytes+maxMessage)
			return
		}
		require.Equal(t, headerBytes+int(binary.BigEndian.Uint16(stream[1:])), len(stream)-in.Len())
		if passed := new(bytes.Buffer); send(passed, request) == nil { // escapes may make it too long
			require.NoError(t, receive(passed, &again))
			require.Equal(t, request, again)
		}
	})
}
