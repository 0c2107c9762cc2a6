package main

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"serviced/domain"
	"serviced/scheduler/strategy"
)

const (
	nodeHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	taskHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
	twoNodes   = nodeHeader + "a,8000,8192,8,V100\nb,8000,8192,2,V100M32\n"
)

func traceFiles(t *testing.T, nodes, tasks string) (figures map[string]any, err error) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("nodes.csv", []byte(nodes), 0o600))
	require.NoError(t, os.WriteFile("tasks.csv", []byte(tasks), 0o600))
	var stdout strings.Builder
	if err := run(t.Context(), strings.Fields("trace --nodes nodes.csv --tasks tasks.csv --strategy defrag --seeds 2"), &stdout, io.Discard); err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(stdout.String()), "\n")
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &figures))
	return figures, nil
}

func TestATraceIsBoundByEachResource(t *testing.T) {
	for name, c := range map[string]struct {
		tasks string
		want  float64
	}{
		"whole cards":             {taskHeader + "t,0,0,1,1000\n", 100},
		"no fraction spans cards": {taskHeader + "t,0,0,1,600\n", 60},
		"no task spans nodes":     {taskHeader + "t,0,0,4,1000\n", 80},
		"cores":                   {taskHeader + "t,8000,0,1,1000\n", 20},
		"memory":                  {taskHeader + "t,0,4096,1,500\n", 20},
		"a model's whole name":    {"gpu_spec,gpu_milli,num_gpu,memory_mib,cpu_milli,name\nT4 | v100,1000,1,0,0,t\n", 80},
		"a spreadsheet's file":    {"\ufeff\"Name\", cpu_milli,memory_mib,num_gpu,gpu_milli\r\nt, 0,0,1,600 \r\n,,,,\r\n", 60},
	} {
		t.Run(name, func(t *testing.T) {
			figures, err := traceFiles(t, twoNodes, c.tasks)
			require.NoError(t, err)
			assert.Equal(t, map[string]any{"strategy": "defrag", "seeds": 2.0, "allocated_at_100": c.want, "allocated_at_130": c.want}, figures)
		})
	}
}

func TestABadTraceIsRefusedWithItsLine(t *testing.T) {
	const task = taskHeader + "t,0,0,1,500\n"
	for want, files := range map[string][2]string{
		"nodes.csv is empty":                                             {"", task},
		"nodes.csv:1: there is no column gpu":                            {"sn,cpu_milli,memory_mib\n", task},
		"nodes.csv:1: there are two columns":                             {"gpu," + nodeHeader, task},
		"nodes.csv: no node has a GPU":                                   {nodeHeader, task},
		"nodes.csv: no node has a model":                                 {nodeHeader + "a,1,1,1,\n", "gpu_spec," + taskHeader + "T4,t,0,0,1,500\n"},
		`nodes.csv:4: gpu must be a whole number from 0 to 64, not "-1"`: {twoNodes + "c,1,1,-1,T4\n", task},
		"tasks.csv:3: cpu_milli must be":                                 {twoNodes, task + "u,lots,0,1,500\n"},
		"tasks.csv:3: it has 3 fields, but the header has 5":             {twoNodes, task + "u,0,0\n"},
		"tasks.csv:3: num_gpu is 1 and gpu_milli is 0":                   {twoNodes, task + "u,0,0,1,0\n"},
		"tasks.csv:3: gpu_milli is 500, but must be 1000":                {twoNodes, task + "u,0,0,2,500\n"},
		"tasks.csv: parse error on line 3":                               {twoNodes, task + "u\"v,0,0,1,500\n"},
		"tasks.csv: no task needs a GPU":                                 {twoNodes, taskHeader + "t,1,1,0,0\n"},
	} {
		_, err := traceFiles(t, files[0], files[1])
		assert.ErrorContains(t, err, want)
	}
}

func TestAListIsBroughtToThePeakLoad(t *testing.T) {
	nodes := []traceNode{{cards: 10}}
	var list []traceTask
	for i := range int64(60) {
		list = append(list, traceTask{cards: 1, milli: 200 + i*3})
	}
	short := inflate(nodes, list[:10], firstSeed)
	assert.ElementsMatch(t, list[:10], short.tasks[:10], "each task comes once before any is drawn")
	assert.NotEqual(t, list[:10], short.tasks[:10])
	assert.Equal(t, short, inflate(nodes, list[:10], firstSeed))
	assert.NotEqual(t, short, inflate(nodes, list[:10], firstSeed+1))
	for _, e := range []experiment{short, inflate(nodes, list, firstSeed)} {
		assert.InDelta(t, 12_800, totalDemand(e.tasks), 200, "within one task below 130%")
	}
}

func TestAFigureIsTheMeanOverTheArrivalsNearItsLoad(t *testing.T) {
	assert.Equal(t, 91.0, allocatedAt([]arrival{{99.4, 80}, {99.6, 90}, {100.4, 92}, {100.6, 99}}, 100))
	assert.Equal(t, 85.0, allocatedAt([]arrival{{98, 70}, {99.2, 80}, {100.8, 90}, {102, 99}}, 100))
	assert.Equal(t, 70.0, allocatedAt([]arrival{{50, 50}, {90, 70}, {110, 90}}, 100))
}

func TestTheReplayKeepsItsOwnBooks(t *testing.T) {
	book := nodeBook{milli: map[string]int64{"0": domain.WholeCard}}
	assert.True(t, book.take(traceTask{cards: 1, milli: 600}, []string{"0"}))
	assert.False(t, book.take(traceTask{cards: 1, milli: 600}, []string{"0"}))
}

func TestAStrategyLearnsOnlyFromWhatHasArrived(t *testing.T) {
	e := experiment{nodes: []traceNode{{cards: 1}}, tasks: []traceTask{{cards: 1, milli: 570}, {cards: 1, milli: 290}, {cards: 1, milli: 140}}}
	var seen []int
	got, err := e.replay(t.Context(), strategy.Registry{"spy": {Learn: func(mix []strategy.Demand) strategy.Ranker {
		seen = append(seen, len(mix))
		return bestFit
	}}}, "spy")
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3}, slices.Compact(seen))
	assert.Equal(t, 100.0, got.At100, "no share is rounded up")
}

func TestDefragLeavesLessIdleThanPackAndBalance(t *testing.T) {
	for _, name := range []string{"cpu-heavy", "multi-gpu", "small-hosts"} {
		e, got := syntheticMixes[name].experiment(firstSeed), map[string]float64{}
		for _, policy := range []string{domain.StrategyDefrag, domain.StrategyPack, domain.StrategyBalance} {
			figures, err := e.replay(t.Context(), strategy.Builtin(), policy)
			require.NoError(t, err)
			got[policy] = figures.At130
		}
		assert.Greater(t, got[domain.StrategyDefrag], max(got[domain.StrategyPack], got[domain.StrategyBalance]), name)
	}
}
