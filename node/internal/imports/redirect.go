package imports

// redirectTarget gets all that is sent to a name. A listener on any address keeps the command from having
// its port on all addresses, so the port is one that is assigned to nothing and that the kernel never hands out.
const redirectTarget = "127.240.0.1:4"

// Redirect is the outcome of asking the kernel to send a container's connections to names to its supervisor.
type Redirect struct{ err error }
