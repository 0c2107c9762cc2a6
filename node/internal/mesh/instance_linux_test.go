package mesh

import (
	"testing"

	"github.com/stretchr/testify/require"

	"serviced/internal/testbed"
)

func TestAnInstanceIsNeverSoughtThroughARouter(t *testing.T) {
	host, err := testbed.NewNamespace()
	testbed.Require(t, err)
	defer host.Close()
	require.NoError(t, host.IP("link add eth0 type veth peer name far", "link set far up", "link set eth0 up",
		"addr add 10.0.0.2/24 dev eth0", "route add default via 10.0.0.1"))
	err = host.Do(func() error {
		_, err := DialInstance(t.Context(), "172.17.0.2", 80)
		return err
	})
	require.ErrorContains(t, err, "172.17.0.2 is on none of the host's networks")
}
