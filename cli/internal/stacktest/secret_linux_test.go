package stacktest

import (
	"fmt"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestATypedSecretIsNotEchoed(t *testing.T) {
	c := startCluster(t)
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	defer terminal.Close()
	defer keyboard.Close()
	echoes := func() bool {
		settings, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		require.NoError(t, err)
		return settings.Lflag&unix.ECHO != 0
	}
	prompt := func() *running {
		command := c.beginWith(terminal, "secret", "set", "typed")
		command.awaitSaying("Value of typed")
		c.await("the echo is off", func() bool { return !echoes() })
		return command
	}

	command := prompt()
	fmt.Fprint(keyboard, "open sesame\r")
	command.ends(0, "")
	assert.True(t, echoes())

	command = prompt()
	command.interrupt()
	command.ends(1, "nothing was changed")
	assert.True(t, echoes())
	assert.Equal(t, "open sesame", c.delivered("typed"))
}
