package dao

import (
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/internal/pki"
)

func TestABlobThatExpandsPastItsLimitIsNotRead(t *testing.T) {
	codec, err := newBlobCodec(pki.NewKey())
	require.NoError(t, err)
	// A head that declares the size spares the test from compressing that much.
	head, err := (&zstd.Header{WindowSize: 1 << 20, HasFCS: true, FrameContentSize: 256<<20 + 1}).AppendTo(nil)
	require.NoError(t, err)
	_, err = unpack[string](codec, codec.key.Seal(head))
	assert.ErrorIs(t, err, zstd.ErrDecoderSizeExceeded)
}
