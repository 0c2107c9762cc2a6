// Serviced runs applications of many services on pools of Linux hosts. It is the master, the agent and the CLI.
package main

import "serviced/cli"

func main() { cli.Main() }
