package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"
)

// absentCommands are the original's that have no meaning here. Each fails and says what to use, so that no script takes its work for done.
func absentCommands() []*cli.Command {
	const (
		noRegistry = "there is no internal registry: hosts pull from the registry that an ImageID names, or copy the image from a host that has it. "
		prometheus = "Every daemon always serves its own figures at /metrics; `serviced metrics config` sets Prometheus up to read them"
	)
	group := func(name string, commands ...*cli.Command) *cli.Command {
		return &cli.Command{Name: name, Hidden: true, Usage: "Commands of the original serviced that only say what to use instead", Subcommands: commands}
	}
	return []*cli.Command{
		group("docker",
			absent("sync", "", noRegistry+"To take up a newer image under the same name, use `serviced apply FILE --pull`"),
			absent("reset-registry", "", noRegistry+"To bring back an image that every host has lost, use `serviced snapshot rollback SNAPSHOT` or `serviced restore FILE`"),
			absent("migrate-registry", "", noRegistry+"Move the images with `docker pull` and `docker push`, and name them with `serviced apply FILE --map OLD,NEW`",
				&cli.StringFlag{Name: "registry", Hidden: true}, &cli.BoolFlag{Name: "override", Aliases: []string{"f"}, Hidden: true}),
			absent("override", "OLD NEW", noRegistry+"To replace an application's image, use `serviced apply FILE --map OLD,NEW`, or SVC_USE in `serviced script run FILE`")),
		group("metric",
			absent("push", "NAME VALUE", "there is no store of metrics to push to: use Prometheus's Pushgateway. "+prometheus)),
		group("debug",
			absent("enable-metrics", "", "there is nothing to switch on. "+prometheus),
			absent("disable-metrics", "", "there is nothing to switch off. "+prometheus)),
	}
}

func absent(name, args, why string, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, ArgsUsage: args, Flags: flags,
		Usage:       "Fails, and says what to use instead",
		Description: "It does nothing, as " + why + ".",
		Action:      func(*cli.Context) error { return fmt.Errorf("%s does nothing, as %s", name, why) },
	}
}
