package cli

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

const maxWhyRows = 20

func serviceWhyCommand() *cli.Command {
	return &cli.Command{
		Name: "why", ArgsUsage: "SERVICE[/N]",
		Usage:  "Say why each instance is where it is or waits, and what would let it fit",
		Flags:  []cli.Flag{jsonFlag()},
		Action: remote(serviceWhy),
	}
}

func serviceWhy(s *session) error {
	target, err := s.findTarget(s.arg(0))
	if err != nil {
		return err
	}
	why, err := s.cluster.Why(s.ctx, target.ID)
	if err != nil {
		return err
	}
	if target.Index != nil {
		why.Instances = slices.DeleteFunc(why.Instances, func(i api.WhyInstance) bool { return i.Index != *target.Index })
		if len(why.Instances) == 0 {
			return domain.Errorf(domain.NotFound, "%s has no instance %d", target.Path, *target.Index)
		}
	}
	if s.Bool("json") {
		return s.printJSON(why)
	}
	s.printWhy(why)
	return nil
}

// printWhy ends with the remedies, which are then still on the screen.
func (s *session) printWhy(why api.Why) {
	s.linef("%s, in pool %s", why.Path, why.PoolID)
	for _, rule := range why.Rules {
		s.linef("  %s", rule)
	}
	instances := why.Instances
	if len(instances) > maxWhyRows {
		// Those with no host sort first.
		instances = slices.SortedStableFunc(slices.Values(instances), func(a, b api.WhyInstance) int {
			return cmp.Compare(min(len(a.HostName), 1), min(len(b.HostName), 1))
		})
	}
	printSome(s, "instances", maxWhyRows, instances, []column[api.WhyInstance]{
		{"Instance", func(i api.WhyInstance) string { return strconv.Itoa(i.Index) }},
		{"Host", func(i api.WhyInstance) string { return i.HostName }},
		{"Reason", func(i api.WhyInstance) string { return i.Reason }},
	})
	printSome(s, "hosts", maxWhyRows, why.Hosts, []column[api.WhyHost]{
		{"Host", func(h api.WhyHost) string { return h.HostName }},
		{"FitsOneMore", func(h api.WhyHost) string { return yesNo(h.Fits) }},
		{"Reason", func(h api.WhyHost) string { return h.Reason }},
	})
	if len(why.Remedies) > 0 {
		s.write("\nAny one of these would let an instance fit:\n")
	}
	for _, remedy := range why.Remedies {
		s.linef("  %s", remedy)
	}
}
