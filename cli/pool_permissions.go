package cli

import (
	"strings"

	"github.com/urfave/cli/v2"

	"serviced/domain"
	"serviced/domain/api"
)

func permissionFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: string(domain.PermitAdmin), Usage: "let its containers use the API on localhost, as operators of all such pools"},
		&cli.BoolFlag{Name: string(domain.PermitDFS), Usage: "only recorded, since every pool may have volumes"},
		&cli.BoolFlag{Name: string(domain.PermitPrivileged), Usage: "let operators use Privileged, OomKillDisable and a negative OomScoreAdj"},
		&cli.BoolFlag{Name: string(domain.PermitProcesses), Usage: "let operators run services with no image, on hosts that allow processes"},
	}
}

func permissionChange(s *session) api.PermissionChange {
	given := func(permission domain.Permission) *bool {
		if !s.IsSet(string(permission)) {
			return nil
		}
		return new(s.Bool(string(permission)))
	}
	return api.PermissionChange{
		Admin: given(domain.PermitAdmin), DFS: given(domain.PermitDFS),
		Privileged: given(domain.PermitPrivileged), Processes: given(domain.PermitProcesses),
	}
}

func setPermissions(s *session) error {
	change := permissionChange(s)
	if change == (api.PermissionChange{}) {
		return usageErrorf("name a permission to change, such as --privileged or --processes=false")
	}
	return s.reportQuietly(s.cluster.ChangePool(s.ctx, s.arg(0), api.PoolChange{Permissions: change}))
}

func permissionsOf(pool api.Pool) string {
	var names []string
	if pool.Permissions.DFS {
		names = append(names, "DFS")
	}
	if pool.Permissions.Admin {
		names = append(names, "Admin")
	}
	if pool.Permissions.Privileged {
		names = append(names, "Privileged")
	}
	if pool.Permissions.Processes {
		names = append(names, "Processes")
	}
	return "[" + strings.Join(names, " ") + "]"
}
