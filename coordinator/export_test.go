package coordinator

var AwaitLink = awaitLink
