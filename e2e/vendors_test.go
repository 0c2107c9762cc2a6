//go:build e2e && linux && (amd || intel || nvidia)

package e2e

import (
	"slices"
	"strings"

	"serviced/internal/testbed"
)

// seeing is a command behind which a program, and nothing else on the machine, finds some directories replaced by those below root.
func seeing(root string, dirs ...string) []string {
	script := `for dir in ` + strings.Join(dirs, " ") + `; do mount --bind "$0$dir" $dir; done; exec "$@"`
	return []string{"unshare", "--mount", "sh", "-ec", script, root}
}

// startDevOn runs `serviced dev` with one host, behind a command that shows it a driver.
func (o *operator) startDevOn(engine *testbed.Engine, behind ...string) *daemon {
	dev := o.daemon(&machine{name: "dev", engine: engine, network: engine.Namespace()}, "dev", "--hosts", "1", "--listen", "127.0.0.1:0")
	dev.program = slices.Concat(behind, []string{binary()})
	o.config = dev.adminFile()
	dev.start()
	dev.awaitAdminFile()
	o.awaitWell(1, 1)
	return dev
}

func (o *operator) awaitOutput(instance, want string) {
	o.t.Helper()
	eventually(o.t, instance+" says "+want, func() error {
		said, err := o.try("service", "logs", instance)
		return expect(said == want, "it says %q (%v)", said, err)
	})
}
