package facade

// AskOperation queues work that only the leader otherwise does.
var AskOperation = Operations.ask
