package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func hostTaintCommand() *cli.Command {
	return &cli.Command{
		Name: "taint", ArgsUsage: "HOST KEY[=VALUE]|KEY-...",
		Usage: "Keep a host for the services that tolerate a taint, or remove one with KEY-",
		Description: "A service is placed on the host only if its Tolerations match every taint.\n" +
			"Instances that the host has already stay; to move them, drain the host and then uncordon it.",
		Action: remote(func(s *session) error {
			change, err := parseTaints(s.Args().Tail())
			if err != nil {
				return usageErrorf("%w", err)
			}
			return s.reportQuietly(s.cluster.ChangeHost(s.ctx, s.arg(0), change))
		}),
	}
}

func parseTaints(words []string) (change api.HostChange, err error) {
	for _, word := range words {
		switch key, removes := strings.CutSuffix(word, "-"); {
		case !removes:
			change.AddTaints = append(change.AddTaints, domain.Taint(word))
		case strings.Contains(key, "="):
			return change, fmt.Errorf("%q names a value; to remove the taint, write %s-", word, domain.Taint(key).Key())
		default:
			change.RemoveTaints = append(change.RemoveTaints, key)
		}
	}
	_, err = domain.Retaint(nil, change.AddTaints, change.RemoveTaints)
	return change, err
}

func hostTaints(h api.Host) string {
	texts := make([]string, len(h.Taints))
	for i, taint := range h.Taints {
		texts[i] = string(taint)
	}
	return strings.Join(texts, ",")
}
