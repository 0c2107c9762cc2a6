package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func hostPlacementCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "cordon", ArgsUsage: "HOST...",
		Usage:  "Keep new instances off hosts; those that they have run on",
		Action: remote(func(s *session) error { return s.forEachArg(s.cluster.CordonHost) }),
	}, {
		Name: "uncordon", ArgsUsage: "HOST...",
		Usage:  "Let hosts take instances again, and end their drains",
		Action: remote(func(s *session) error { return s.forEachArg(s.cluster.UncordonHost) }),
	}, {
		Name: "drain", ArgsUsage: "HOST",
		Usage:       "Cordon a host, and move its instances and volumes to others",
		Description: "A replacement starts first where the service allows that. An instance that fits nowhere else runs on, and the drain waits.",
		Flags:       []cli.Flag{dryRunFlag(), waitFlag("return only when the host is empty, and meanwhile say why anything waits"), jsonFlag()},
		Action:      remote(drainHost),
	}, {
		Name: "label", ArgsUsage: "HOST KEY=VALUE|KEY-...",
		Usage: "Set a host's labels with KEY=VALUE, and remove them with KEY-",
		Description: "Hosts labelled ingress=true serve all virtual hosts and public ports. While there is none,\n" +
			"each host serves those of its own pool, unless it is labelled ingress=false.",
		Action: remote(labelHost),
	}, hostTaintCommand()}
}

// hostState is one word, such as "up,draining".
func hostState(h api.Host) string {
	switch {
	case h.Draining && h.Instances+h.Volumes == 0:
		return string(h.State) + ",drained"
	case h.Draining:
		return string(h.State) + ",draining"
	case h.Cordoned:
		return string(h.State) + ",cordoned"
	default:
		return string(h.State)
	}
}

func hostLabels(h api.Host) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
		pairs = append(pairs, key+"="+h.Labels[key])
	}
	return strings.Join(pairs, ",")
}

func labelHost(s *session) error {
	labels, err := parseLabels(s.Args().Tail())
	if err != nil {
		return usageErrorf("%w", err)
	}
	return s.reportQuietly(s.cluster.ChangeHost(s.ctx, s.arg(0), api.HostChange{Labels: labels}))
}

// parseLabels gives nil for a label to remove.
func parseLabels(words []string) (map[string]*string, error) {
	labels := map[string]*string{}
	for _, word := range words {
		key, text, sets := strings.Cut(word, "=")
		var value *string
		switch {
		case sets && text == "":
			return nil, fmt.Errorf("%q has no value; to remove the label, write %s-", word, key)
		case sets:
			if err := domain.ValidateLabel(text); err != nil {
				return nil, err
			}
			value = &text
		case strings.HasSuffix(word, "-"):
			key = strings.TrimSuffix(word, "-")
		default:
			return nil, fmt.Errorf("%q is neither KEY=VALUE nor KEY-", word)
		}
		if err := domain.ValidateLabel(key); err != nil {
			return nil, err
		}
		if _, repeated := labels[key]; repeated {
			return nil, fmt.Errorf("the label %q is given twice", key)
		}
		labels[key] = value
	}
	return labels, nil
}

// reportMoves prints what a drain or a rebalance does.
func (s *session) reportMoves(outcome api.Outcome, nothing string) error {
	s.warn(outcome.Warnings...)
	if s.Bool("json") {
		return s.printJSON(outcome)
	}
	s.printOutcome(outcome, nothing)
	return nil
}

func drainHost(s *session) error {
	if err := s.checkChangeFlags(); err != nil {
		return err
	}
	host, err := s.cluster.Host(s.ctx, s.arg(0))
	if err != nil {
		return err
	}
	earlier, err := s.cluster.Operations(s.ctx)
	if err != nil {
		return err
	}
	outcome, err := s.cluster.DrainHost(s.ctx, host.ID, api.DryRun{DryRun: s.Bool("dry-run")})
	if err != nil {
		return err
	}
	if err := s.reportMoves(outcome, "Nothing more to move off "+host.Name); err != nil || s.Bool("dry-run") {
		return err
	}
	if s.Bool("wait") {
		return s.awaitDrain(host.ID, shellWord(s.arg(0)), earlier)
	}
	s.notef("%s takes no instances until you run: serviced host uncordon %s", host.Name, shellWord(s.arg(0)))
	return nil
}

// awaitDrain fails with the first move of a volume that does, but for those that had ended earlier.
func (s *session) awaitDrain(id, typed string, earlier []api.Operation) error {
	var shown shownLines
	bar := s.newProgress()
	defer bar.end()
	carriesOn := "the drain carries on. End it with: serviced host uncordon " + typed
	return s.poll(carriesOn, func() (bool, error) {
		host, err := fresh(s, func() (api.Host, error) { return s.cluster.Host(s.ctx, id) })
		switch {
		case err != nil:
			return false, err
		case !host.Draining:
			return true, fmt.Errorf("%s was uncordoned, which ended its drain; it has %d instance(s)", host.Name, host.Instances)
		case host.Instances+host.Volumes == 0:
			s.notef("%s is drained. When it is fit for work again, run: serviced host uncordon %s", host.Name, typed)
			return true, nil
		}
		moves, err := s.movesOff(host)
		if err != nil {
			return false, err
		}
		if err := s.showMoves(bar, moves, earlier); err != nil {
			return true, fmt.Errorf("%w\nIt is tried again after a while, and %s", err, carriesOn)
		}
		services, err := s.cluster.ServiceStatus(s.ctx, "")
		if err == nil {
			shown.show(s, drainLines(host, services))
		}
		return false, err
	})
}

// showMoves shows the move that is under way, or else why the last one failed. It fails with one that had not ended earlier.
func (s *session) showMoves(bar *progress, moves, earlier []api.Operation) error {
	for i, op := range moves {
		volumes := op.App + ":" + strings.Join(op.Volumes, ",")
		switch {
		case !op.Ended():
			step := operationProgress(op)
			step.Step = volumes + ": " + cmp.Or(step.Step, "moving")
			bar.update(step)
			return nil
		case !slices.ContainsFunc(earlier, func(old api.Operation) bool { return old.ID == op.ID && old.Ended() }):
			return fmt.Errorf("the move of %s failed: %s", volumes, op.Error)
		case i == len(moves)-1:
			s.warn(fmt.Sprintf("the last move of %s failed: %s; it is tried again after a while, or at once with `serviced volume move`", volumes, op.Error))
		}
	}
	return nil
}

// movesOff lists the failed and unfinished moves of the volumes that a host still has.
func (s *session) movesOff(host api.Host) ([]api.Operation, error) {
	if host.Volumes == 0 {
		return nil, nil
	}
	volumes, err := s.cluster.Volumes(s.ctx)
	if err != nil {
		return nil, err
	}
	operations, err := s.cluster.Operations(s.ctx)
	return slices.DeleteFunc(operations, func(op api.Operation) bool {
		return op.Kind != domain.OperationMove || op.State == domain.OperationSucceeded ||
			!slices.ContainsFunc(volumes, func(v api.Volume) bool {
				return !v.Spare && v.HostID == host.ID && v.AppID == op.AppID && slices.Contains(op.Volumes, v.Name)
			})
	}), err
}

// drainLines says what is left on a host, and what is said of those instances and of their replacements.
func drainLines(host api.Host, services []api.ServiceStatus) []string {
	left := fmt.Sprintf("%s: %d instance(s) left", host.Name, host.Instances)
	if host.Volumes > 0 {
		left += fmt.Sprintf(", and %d volume(s)", host.Volumes)
	}
	if host.State != api.HostUp {
		left += "; the host is " + string(host.State)
	}
	var concerned []api.ServiceStatus
	for _, service := range services {
		service.Status = withReplacements(service.Status, func(i api.Instance) bool { return i.HostID == host.ID })
		for i := range service.Status {
			if instance := &service.Status[i]; instance.HostID != host.ID && instance.Health != domain.Healthy {
				instance.Message = cmp.Or(instance.Message, "its replacement on "+instance.HostName+" is not healthy yet")
			}
		}
		concerned = append(concerned, service)
	}
	return append([]string{left}, statusNotes(concerned)...)
}

// withReplacements picks those of a service's instances that are leaving, and those that take their places.
func withReplacements(instances []api.Instance, leaving func(api.Instance) bool) []api.Instance {
	picked := map[int]bool{}
	for _, i := range instances {
		picked[i.Index] = picked[i.Index] || leaving(i)
	}
	return slices.DeleteFunc(slices.Clone(instances), func(i api.Instance) bool { return !picked[i.Index] })
}
