package rpc

// WholeMaster has every part of a Master whose calls are served only if it is there, so that a test's master may be small.
// The real one is declared to be whole: a renamed method then fails to compile, and does not just drop a route.
type WholeMaster interface {
	Master
	Dispatcher
	consignee
	copyKeeper
	gatekeeper
	historian
	imageBroker
	keyChecker
	metricsIssuer
	renewer
	router
	shelver
	usageTaker
}

// WholeAgent is to an Agent what WholeMaster is to a Master.
type WholeAgent interface {
	Agent
	custodial
	executor
	killer
	prober
}
