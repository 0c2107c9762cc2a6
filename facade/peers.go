package facade

import "serviced/internal/rpc"

// These are found by type assertion, so that a test's stand-ins may be small. Here the compiler checks the real ones.
var (
	_ rpc.WholeMaster = Members{}
	_ custodians      = (*rpc.Agents)(nil)
	_ engineers       = (*rpc.Agents)(nil)
	_ executors       = (*rpc.Agents)(nil)
	_ probers         = (*rpc.Agents)(nil)
)
