package cli

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"serviced/domain/api"
	"serviced/internal/pki"
	"serviced/web/client"
)

const (
	noHosts      = "no hosts found; get a token for one with: serviced host token default"
	expiryLayout = "2006-01-02 15:04:05 MST"
)

func hostCommand() *cli.Command {
	return &cli.Command{
		Name:        "host",
		Usage:       "Manage the machines that run services",
		Description: "HOST is a host's ID, or its name if no other has it.",
		Subcommands: slices.Concat([]*cli.Command{{
			Name: "list", ArgsUsage: "[HOST]",
			Usage:  "List the hosts, or show one as JSON",
			Flags:  listFlags(hostTable()),
			Action: listOrShow(hostTable(), (*client.Client).Hosts, (*client.Client).Host),
		}, {
			Name: "token", ArgsUsage: "POOL",
			Usage: "Print a token with which machines join a pool",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "master", Usage: "let the machine join as a further master"},
				&cli.StringFlag{Name: "ttl", Usage: "the `DURATION` for which the token works", DefaultText: "1h"},
				jsonFlag(),
			},
			Action: remote(hostToken),
		}, {
			Name:   "list-tokens",
			Usage:  "List the join tokens that still work",
			Flags:  listFlags(joinTokenTable()),
			Action: listAll(joinTokenTable(), (*client.Client).HostTokens),
		}, {
			Name: "revoke-token", ArgsUsage: "TOKEN...",
			Usage:  "Revoke join tokens, given by ID or whole. The machines that have joined with them stay",
			Action: remote(revokeJoinTokens),
		}, {
			Name: "rename", ArgsUsage: "HOST NAME",
			Usage: "Change the name by which a host is shown, and which constraints match",
			Action: remote(func(s *session) error {
				return s.reportQuietly(s.cluster.ChangeHost(s.ctx, s.arg(0), api.HostChange{Name: new(s.arg(1))}))
			}),
		}, {
			Name: "remove", Aliases: []string{"rm"}, ArgsUsage: "HOST...",
			Usage:       "Remove and revoke hosts, and move their instances and volumes elsewhere",
			Description: "A live host that has volumes keeps its credentials until they have moved, unless you give --now.",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "force", Usage: "give up the volumes of a host that is silent or gone"},
				&cli.BoolFlag{Name: "now", Usage: "shut out a host that is not to be trusted: wait for nothing, and give up its volumes"},
			},
			Action: remote(removeHosts),
		}, {
			Name: "set-memory", ArgsUsage: "HOST SIZE",
			Usage: "Set how much of a host's memory instances may request, such as 20G or 50%; 0 means all",
			Action: remote(func(s *session) error {
				return s.reportQuietly(s.cluster.ChangeHost(s.ctx, s.arg(0), api.HostChange{RAMLimit: new(s.arg(1))}))
			}),
		}, {
			Name: "declare-gone", ArgsUsage: "HOST...",
			Usage:       "Vouch that nothing runs on silent hosts, so that their instances are replaced",
			Description: "Make sure that the machine is off first. If it is only cut off, its instances will run twice.",
			Action:      remote(func(s *session) error { return s.forEachArg(s.cluster.DeclareHostGone) }),
		}}, hostAddCommands(), hostPlacementCommands()),
	}
}

func removeHosts(s *session) error {
	switch {
	case s.Bool("now"):
		return s.forEachArg(s.cluster.AbandonHost)
	case s.Bool("force"):
		return s.forEachArg(s.cluster.ForceRemoveHost)
	default:
		return s.forEachArg(s.cluster.RemoveHost)
	}
}

func hostTable() table[api.Host] {
	return table[api.Host]{
		usual: "ID,Auth,Pool,Name,Addr,RPCPort,Cores,RAM,Cur/Max/Avg,Network,Release,State,CPU,Memory,UsedCPU,Instances,Labels",
		empty: noHosts,
		columns: []column[api.Host]{
			{"ID", func(h api.Host) string { return h.ID }},
			{"Auth", func(h api.Host) string { return yesNo(h.State == api.HostUp) }},
			{"Pool", func(h api.Host) string { return h.PoolID }},
			{"Name", func(h api.Host) string { return h.Name }},
			{"Addr", func(h api.Host) string { address, _ := splitAddress(h.Address); return address }},
			{"RPCPort", func(h api.Host) string { _, port := splitAddress(h.Address); return port }},
			{"State", hostState},
			{"CPU", func(h api.Host) string { return cpuLoad(h.Committed, h.Capacity) }},
			{"Memory", func(h api.Host) string { return memoryLoad(h.Committed, h.Capacity) }},
			{"UsedCPU", func(h api.Host) string { return usedCores(h.Used) }},
			{"UsedRAM", func(h api.Host) string { return usedMemory(h.Used) }},
			{"Cur/Max/Avg", func(h api.Host) string { return recentMemory(h.Used, h.Recent) }},
			{"Network", func(h api.Host) string { return h.Network }},
			{"Instances", func(h api.Host) string { return strconv.Itoa(h.Instances) }},
			{"Volumes", func(h api.Host) string { return strconv.Itoa(h.Volumes) }},
			{"Release", func(h api.Host) string { return h.Version }},
			{"Labels", hostLabels},
			{"Taints", hostTaints},
			{"CPUClass", func(h api.Host) string { return strconv.Itoa(h.CPUClass) }},
			{"Cores", func(h api.Host) string { return strconv.Itoa(h.Cores) }},
			{"RAM", func(h api.Host) string { return h.Memory.String() }},
			{"RAMLimit", func(h api.Host) string { return h.RAMLimit }},
			{"Kernel", func(h api.Host) string { return h.Kernel }},
			{"Problems", func(h api.Host) string { return strings.Join(h.Problems, "; ") }},
		},
	}
}

func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return address, ""
	}
	return host, port
}

// ttlSeconds is 0 unless --ttl is given.
func ttlSeconds(s *session) (int64, error) {
	if !s.IsSet("ttl") {
		return 0, nil
	}
	ttl, err := time.ParseDuration(s.String("ttl"))
	if err != nil || ttl < time.Second {
		return 0, usageErrorf("--ttl: %q is not a duration of a second or more, such as 10m or 24h", s.String("ttl"))
	}
	return int64(ttl / time.Second), nil
}

func hostToken(s *session) error {
	ttl, err := ttlSeconds(s)
	if err != nil {
		return err
	}
	request := api.TokenRequest{PoolID: s.arg(0), Master: s.Bool("master"), TTLSeconds: ttl}
	token, err := s.cluster.HostToken(s.ctx, request)
	if err != nil || s.Bool("json") {
		return s.show(token, err)
	}
	s.linef("%s", token.Token)
	daemon, settings := "agent", "SERVICED_MASTER=0 and SERVICED_JOIN=TOKEN"
	if request.Master {
		daemon, settings = "server", "SERVICED_JOIN=TOKEN"
	}
	s.notef("Keep this token secret. Until %s, a machine joins with: serviced %s --join TOKEN",
		token.Expires.Format(expiryLayout), daemon)
	s.notef("With the package, put %s in its /etc/default/serviced before its first start.", settings)
	return nil
}

func joinTokenTable() table[api.JoinToken] {
	return table[api.JoinToken]{
		empty: "no join token works now; make one with: serviced host token POOL",
		columns: []column[api.JoinToken]{
			{"ID", func(t api.JoinToken) string { return t.ID }},
			{"Pool", func(t api.JoinToken) string { return t.PoolID }},
			{"Master", func(t api.JoinToken) string { return yesNo(t.Master) }},
			{"Host", func(t api.JoinToken) string { return t.HostID }},
			{"By", func(t api.JoinToken) string { return t.By }},
			{"Created", func(t api.JoinToken) string { return timestamp(t.CreatedAt) }},
			{"Expires", func(t api.JoinToken) string { return timestamp(t.Expires) }},
		},
	}
}

// revokeJoinTokens sends only IDs, since a path is no place for a secret.
func revokeJoinTokens(s *session) error {
	ids := s.Args().Slice()
	for i, given := range ids {
		if len(given) <= api.JoinTokenIDLength {
			continue
		}
		token, err := pki.ParseToken(given)
		if err != nil {
			return usageErrorf("give an ID from `serviced host list-tokens`, or a whole token: %w", err)
		}
		ids[i] = pki.SecretID(token.Secret)[:api.JoinTokenIDLength]
	}
	return s.forEach(ids, s.cluster.RevokeHostToken)
}
