package terminal

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzPipe checks that frames are within the limit, and are passed on as they came.
func FuzzPipe(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02ohi\x00\x00\x00\x00s\x00\x00\x00\x01x7"))
	f.Add([]byte("\x00\x00\x00\x0f!{\"Message\":\"a\"}"))
	f.Add([]byte("exec failed: no such file"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 1 << 10
		var echo bytes.Buffer
		pipe := NewPipe(bytes.NewReader(stream), &echo, limit, func() {})
		for {
			frame, err := pipe.Receive()
			if err != nil {
				require.Less(t, len(err.Error()), 4<<10)
				break
			}
			require.LessOrEqual(t, len(frame.Payload), limit)
			require.NoError(t, pipe.Send(frame))
			if _, err := frame.Outcome(); frame.Kind == Failure {
				require.Error(t, err)
			}
		}
		require.True(t, bytes.HasPrefix(stream, echo.Bytes()))
	})
}
