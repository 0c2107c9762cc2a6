package zkserver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"serviced/packaging/zookeeper"
)

func FuzzParseConfig(f *testing.F) {
	f.Add(zookeeper.Config() + zookeeper.TLSConfig())
	f.Add("tickTime : 2000\r\n! a=b\n=\nserver.1=[::1]:2888:3888;2181")
	f.Fuzz(func(t *testing.T, text string) {
		config := ParseConfig(text)
		assert.Equal(t, config, ParseConfig(config.String()))
	})
}
