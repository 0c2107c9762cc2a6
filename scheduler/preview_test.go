package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/dao"
	"serviced/domain"
	"serviced/domain/api"
	"serviced/scheduler/strategy"
)

func followAll(agents ...*agent) {
	for range 20 {
		for _, a := range agents {
			a.follow()
		}
	}
}

// runs describes every assignment by its key and host.
func runs(agents []*agent) map[string]string {
	all := map[string]string{}
	for _, a := range agents {
		work, _, _ := a.read()
		for _, assignment := range work.Assignments {
			all[a.report.Name+assignment.Key()] = fmt.Sprintf("%s on %s%s", domain.Slot(assignment.Service, assignment.Index), a.report.Name, assignment.Order)
		}
	}
	return all
}

// carryOut previews a proposal, stores it, and requires the leader to do just what the preview said.
func (c *cluster) carryOut(proposal Proposal, agents ...*agent) (actions []api.Action) {
	c.t.Helper()
	steps, err := Preview(c.store, strategy.Builtin(), proposal)
	require.NoError(c.t, err)
	var said, done []string
	for _, step := range steps {
		actions = append(actions, step.Action)
		slot := domain.Slot(step.ServiceID, step.Index)
		if step.To != "" {
			said = append(said, fmt.Sprintf("start %s on %s", slot, step.To))
		}
		if step.From != "" && step.Action != api.ActionWait {
			said = append(said, fmt.Sprintf("stop %s on %s", slot, step.From))
		}
	}
	before := runs(agents)
	c.update(func(tx *dao.Tx) error {
		for _, app := range proposal.Apps {
			tx.PutApp(app)
		}
		for _, host := range proposal.Hosts {
			tx.SetHost(c.store.Host(host.ID), host.Host)
		}
		return nil
	})
	followAll(agents...)
	after := runs(agents)
	for verb, pair := range map[string][2]map[string]string{"start ": {after, before}, "stop ": {before, after}} {
		for key, run := range pair[0] {
			if pair[1][key] == "" {
				done = append(done, verb+run)
			}
		}
	}
	require.ElementsMatch(c.t, said, done)
	slices.Sort(actions)
	return slices.Compact(actions)
}

func (c *cluster) revise(s domain.Service, control func(domain.Control) domain.Control) Proposal {
	revision, err := c.store.Draft([]domain.Service{s})
	require.NoError(c.t, err)
	next := dao.NewApp(revision, "apply", time.Now())
	if old := c.store.App(s.ID); old != nil {
		next = old.Revised(revision, "apply", time.Now())
	}
	next.Controls[s.ID] = control(next.Controls[s.ID])
	return Proposal{Apps: []*dao.App{next}}
}

func TestAPreviewIsWhatTheLeaderThenDoes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.start("m1", true)
		agents := []*agent{c.join("a", domain.DefaultPool), c.join("b", domain.DefaultPool)}
		updating := func(control domain.Control) domain.Control { return control.Updating(0) }
		web := service("web", 3, "")
		assert.Equal(c.t, []api.Action{api.ActionStart}, c.carryOut(c.revise(web, domain.Control.Started), agents...))
		assert.Empty(c.t, c.carryOut(c.revise(web, updating), agents...))

		web.ImageID, web.Instances = "image:2", 9
		assert.Equal(c.t, []api.Action{api.ActionReplace, api.ActionStart, api.ActionWait}, c.carryOut(c.revise(web, updating), agents...))
		why, err := Why(c.store, strategy.Builtin(), "web")
		require.NoError(c.t, err)
		assert.Contains(c.t, why.Instances[8].Reason, "2 of 2 short of memory")
		assert.Contains(c.t, why.Remedies, "overcommit memory: `serviced pool set default --memory-ratio 1.25`")

		web.Instances = 6
		assert.Equal(c.t, []api.Action{api.ActionStop}, c.carryOut(c.revise(web, updating), agents...))

		agents = append(agents, c.join("c", domain.DefaultPool))
		moves, err := Rebalance(c.store, strategy.Builtin(), domain.DefaultPool)
		require.NoError(c.t, err)
		moving := func(control domain.Control) domain.Control { return control.Moving(moves["web"]) }
		assert.Equal(c.t, []api.Action{api.ActionMove}, c.carryOut(c.revise(web, moving), agents...))
		assert.Equal(c.t, "web/4 web/5", agents[2].slots())
		moves, err = Rebalance(c.store, strategy.Builtin(), domain.DefaultPool)
		require.NoError(c.t, err)
		assert.Empty(c.t, moves)

		drained := *c.store.Host("a")
		drained.Cordoned, drained.Draining = true, true
		assert.Equal(c.t, []api.Action{api.ActionMove}, c.carryOut(Proposal{Hosts: []*dao.Host{&drained}}, agents...))
		assert.Empty(c.t, agents[0].slots())
	})
}

func TestTheOrderHoldsAcrossPools(t *testing.T) {
	for name, order := range map[string]func(db, web *domain.Service){
		"DependsOn":  func(_, web *domain.Service) { web.DependsOn = []string{"db"} },
		"StartLevel": func(db, _ *domain.Service) { db.StartLevel = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				c.start("m1", true)
				c.start("m2", true)
				c.addPools("back")
				front, back := c.join("a", domain.DefaultPool), c.join("b", "back")
				root := domain.Service{ID: "shop", PoolID: domain.DefaultPool, DeploymentID: "shop", Settings: domain.Settings{Name: "shop"}}
				db, web := service("db", 1, ""), service("web", 1, "")
				db.ParentServiceID, db.PoolID, web.ParentServiceID = root.ID, "back", root.ID
				order(&db, &web)
				both := func(control domain.Control) map[string]domain.Control {
					return map[string]domain.Control{"db": control, "web": control}
				}
				control := func(control domain.Control) {
					c.update(func(tx *dao.Tx) error {
						tx.SetControls(c.store.App(root.ID), both(control))
						return nil
					})
				}
				pauses := func() (paused []bool) {
					for _, a := range []*agent{back, front} {
						work, _, _ := a.read()
						paused = append(paused, work.Assignments[0].Paused)
					}
					return paused
				}
				c.update(func(tx *dao.Tx) error {
					return tx.AddApp([]domain.Service{root, db, web}, both(domain.Control{Run: true}))
				})
				front.follow()
				assert.Equal(c.t, []string{"db/0", "web/0(hold)"}, []string{back.slots(), front.slots()})
				assert.Contains(c.t, c.store.Pool(domain.DefaultPool).Backlog.Waits[0].Reason, "/db")
				back.follow()
				assert.Equal(c.t, "web/0", front.slots())
				front.follow()

				control(domain.Control{Run: true, Paused: true})
				assert.Equal(c.t, []bool{false, true}, pauses())
				front.follow()
				back.follow()
				control(domain.Control{Run: true})
				assert.Equal(c.t, []bool{false, true}, pauses())
				back.follow()
				assert.Equal(c.t, []bool{false, false}, pauses())

				control(domain.Control{}.Stopped())
				assert.Equal(c.t, []string{"db/0", "web/0(stop)"}, []string{back.slots(), front.slots()})
				front.follow()
				assert.Equal(c.t, "db/0(stop)", back.slots())
			})
		})
	}
}
