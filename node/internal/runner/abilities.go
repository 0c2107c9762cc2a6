package runner

import (
	"serviced/node/internal/driver"
	"serviced/node/internal/driver/docker"
	"serviced/node/internal/driver/process"
)

// The runner finds what else a driver can do by type assertion. Here the compiler checks that it will.
var (
	_ driver.Executor = (*docker.Driver)(nil)
	_ driver.Housed   = (*docker.Driver)(nil)
	_ driver.Metered  = (*docker.Driver)(nil)
	_ driver.Shared   = (*docker.Driver)(nil)
	_ driver.Executor = (*process.Driver)(nil)
	_ driver.Metered  = (*process.Driver)(nil)
)
