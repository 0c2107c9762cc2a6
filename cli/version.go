package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

// version is set by the linker in a release: -X serviced/cli.version=1.2.3.
var version string

// buildVersion is the release's version, or else the one that Go derived from the repository.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == key {
				return setting.Value
			}
		}
	}
	return "unknown"
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "Show the version of this program",
		Flags: []cli.Flag{jsonFlag("verbose", "v")},
		Action: local(func(s *session) error {
			build := struct{ Version, GoVersion, Gitcommit, Date, Platform string }{
				buildVersion(), runtime.Version(), buildSetting("vcs.revision"), buildSetting("vcs.time"), runtime.GOOS + "/" + runtime.GOARCH,
			}
			if s.Bool("json") {
				return s.printJSON(build)
			}
			s.linef("Version:    %s", build.Version)
			s.linef("GoVersion:  %s", build.GoVersion)
			s.linef("Gitcommit:  %s", build.Gitcommit)
			s.linef("Date:       %s", build.Date)
			s.linef("Platform:   %s", build.Platform)
			return nil
		}),
	}
}
