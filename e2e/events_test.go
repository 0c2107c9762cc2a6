//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/stretchr/testify/require"

	"serviced/domain/api"
)

// An event is something that an engine did to a container.
type event struct {
	action     events.Action
	path, host string
	index      int
	at         time.Time
}

func (e event) String() string {
	return fmt.Sprintf("%s %s/%d on %s at %s", e.action, e.path, e.index, e.host, e.at.Format(time.StampMilli))
}

// A timeline is in order of time: the engines share one clock.
type timeline []event

func (c *cluster) eventsSince(since time.Time) (all timeline) {
	c.t.Helper()
	for _, host := range c.lab.hosts {
		all = append(all, c.eventsOn(host, since)...)
	}
	slices.SortStableFunc(all, func(a, b event) int { return a.at.Compare(b.at) })
	return all
}

func (c *cluster) eventsOn(host *machine, since time.Time) (seen timeline) {
	c.t.Helper()
	wanted := filters.NewArgs(filters.Arg("type", "container"))
	for _, action := range []events.Action{events.ActionCreate, events.ActionStart, events.ActionKill, events.ActionDie, events.ActionDestroy} {
		wanted.Add("event", string(action))
	}
	messages, end := host.engine.Client().Events(c.t.Context(), events.ListOptions{
		Since: since.Format(time.RFC3339Nano), Until: time.Now().Format(time.RFC3339Nano), Filters: wanted,
	})
	for {
		select {
		case m := <-messages:
			labels := m.Actor.Attributes
			index, _ := strconv.Atoi(labels["serviced.index"]) // a container that is no instance has none
			seen = append(seen, event{action: m.Action, path: labels["serviced.path"], index: index, host: host.name, at: time.Unix(0, m.TimeNano)})
		case err := <-end:
			require.ErrorIs(c.t, err, io.EOF)
			return seen
		}
	}
}

func (all timeline) of(service string) timeline {
	return slices.DeleteFunc(slices.Clone(all), func(e event) bool { return path.Base(e.path) != service })
}

// services lists whose containers had any of the actions, in order, once for each unbroken series.
func (all timeline) services(actions ...events.Action) (names []string) {
	for _, e := range all {
		if slices.Contains(actions, e.action) {
			names = append(names, path.Base(e.path))
		}
	}
	return slices.Compact(names)
}

// steps restates what the engines did as a dry run would. An instance that was made or removed twice has two steps.
func (all timeline) steps() (steps []api.Step) {
	for _, e := range all {
		var end func(*api.Step) *string
		switch e.action {
		case events.ActionCreate:
			end = func(s *api.Step) *string { return &s.To }
		case events.ActionDestroy:
			end = func(s *api.Step) *string { return &s.From }
		default:
			continue
		}
		i := slices.IndexFunc(steps, func(s api.Step) bool { return s.Path == e.path && s.Index == e.index && *end(&s) == "" })
		if i < 0 {
			i, steps = len(steps), append(steps, api.Step{Path: e.path, Index: e.index})
		}
		*end(&steps[i]) = e.host
	}
	for i, s := range steps {
		switch {
		case s.From == "":
			steps[i].Action = api.ActionStart
		case s.To == "":
			steps[i].Action = api.ActionStop
		case s.From == s.To:
			steps[i].Action = api.ActionReplace
		default:
			steps[i].Action = api.ActionMove
		}
	}
	return steps
}

// awaitSteps waits until, since some moment, the engines have taken the steps of a dry run and no others.
func (c *cluster) awaitSteps(since time.Time, foretold []api.Step) {
	c.t.Helper()
	words := func(steps []api.Step) (lines []string) {
		for _, s := range steps {
			lines = append(lines, fmt.Sprintf("%s %s/%d %s>%s", s.Action, s.Path, s.Index, s.From, s.To))
		}
		slices.Sort(lines)
		return lines
	}
	require.NotEmpty(c.t, foretold, "a dry run with no steps proves nothing")
	eventually(c.t, "the engines have done what the dry run said", func() error {
		said, done := words(foretold), words(c.eventsSince(since).steps())
		return expect(slices.Equal(said, done), "it said %q, and they did %q", said, done)
	})
}
