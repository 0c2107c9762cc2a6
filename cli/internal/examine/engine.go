package examine

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/docker/docker/client"

	"serviced/internal/checkup"
	"serviced/node"
)

// enginePatience leaves time to ask a silent engine once more, for the wording.
const enginePatience = 4 * time.Second

type engineFacts struct {
	checkup.Engine
	// dir is where it keeps images and containers, if that can be seen from here.
	dir string
}

func askEngine(ctx context.Context) engineFacts {
	failed := func(err error) engineFacts {
		return engineFacts{Engine: checkup.Engine{Problem: cmp.Or(node.ProbeDocker(ctx), err).Error()}}
	}
	engine, err := client.NewClientWithOpts(client.FromEnv, client.WithAPIVersionNegotiation())
	if err != nil {
		return failed(err)
	}
	defer engine.Close()
	asking, cancel := context.WithTimeout(ctx, enginePatience)
	defer cancel()
	info, err := engine.Info(asking)
	if err != nil {
		return failed(err)
	}
	found := engineFacts{Engine: checkup.Engine{Version: info.ServerVersion, NoMemoryLimit: !info.MemoryLimit}}
	if _, err := os.Stat(info.DockerRootDir); err == nil {
		found.dir = info.DockerRootDir
	}
	return found
}
