// Package dao keeps typed records on the coordinator's tree. A Store is a master's view of
// all of it, fed by watches; a HostSession is an agent's view of its own nodes.
package dao

import (
	"net/url"
	"path"
	"strings"

	"serviced/coordinator"
	"serviced/internal/pki"
)

// The tree. docs/architecture.md says who writes what.
const (
	rootDir         = "/serviced"
	metaDir         = rootDir + "/meta"
	poolsDir        = rootDir + "/pools"
	backlogsDir     = rootDir + "/backlogs"
	leadersDir      = rootDir + "/leaders"
	termsDir        = rootDir + "/terms"
	mastersDir      = rootDir + "/masters"
	liveMastersDir  = rootDir + "/live-masters"
	hostsDir        = rootDir + "/hosts"
	workDir         = rootDir + "/work"
	reportsDir      = rootDir + "/reports"
	aliveDir        = rootDir + "/alive"
	templatesDir    = rootDir + "/templates"
	appsDir         = rootDir + "/apps"
	deploymentsDir  = rootDir + "/deployments"
	blobsDir        = rootDir + "/blobs"
	tokensDir       = rootDir + "/tokens"
	secretsDir      = rootDir + "/secrets"
	certificatesDir = rootDir + "/certificates"
	remainsDir      = rootDir + "/remains"
	snapshotsDir    = rootDir + "/snapshots"
	operationsDir   = rootDir + "/operations"
	storesDir       = rootDir + "/stores"
	stocksDir       = rootDir + "/stocks"
	receiptsDir     = rootDir + "/receipts"
	usersDir        = rootDir + "/users"
	ticketsDir      = rootDir + "/tickets"
	jobsDir         = rootDir + "/jobs"
	talliesDir      = rootDir + "/tallies"
	schedulesDir    = rootDir + "/schedules"

	clusterPath = metaDir + "/cluster"
	// The versions of these two count the writes made for users and by leaders.
	editsPath = metaDir + "/edits"
	plansPath = metaDir + "/plans"
)

// emptyNodes are the nodes that a new cluster has with no data, parents first.
func emptyNodes() []string {
	return []string{
		rootDir, metaDir, poolsDir, backlogsDir, leadersDir, termsDir, mastersDir, liveMastersDir, hostsDir, workDir, reportsDir,
		aliveDir, templatesDir, appsDir, deploymentsDir, blobsDir, tokensDir, secretsDir, certificatesDir, receiptsDir,
		remainsDir, snapshotsDir, operationsDir, storesDir, stocksDir, usersDir, ticketsDir, jobsDir, talliesDir, schedulesDir, editsPath, plansPath,
	}
}

// child is the path of a name, which may be a user's text.
func child(dir, name string) string { return dir + "/" + url.PathEscape(name) }

// deploymentKey ignores letter case, as the naming of services does.
func deploymentKey(id string) string { return strings.ToLower(id) }

func masterIdentity(key pki.Key) coordinator.Identity {
	return coordinator.Identity{Name: "master", Password: key.Password("master")}
}

func masterGrant(key pki.Key) coordinator.Grant {
	return coordinator.Grant{To: masterIdentity(key), Rights: coordinator.All}
}

func hostIdentity(hostID, password string) coordinator.Identity {
	return coordinator.Identity{Name: "host-" + hostID, Password: password}
}

// HostPassword is the coordinator password of a host.
func (c Cluster) HostPassword(hostID string) string { return c.Key.Password("host-" + hostID) }

// create makes a node with the grants that its place calls for. Masters may do anything.
// A host may read its own work, write its own report and stock, show that it is alive, and nothing else.
func (c Cluster) create(nodePath string, data []byte) coordinator.Op {
	var rights coordinator.Rights
	switch path.Dir(nodePath) {
	case workDir:
		rights = coordinator.Read
	case reportsDir, stocksDir:
		rights = coordinator.Read | coordinator.Write
	case aliveDir:
		rights = coordinator.Read | coordinator.Manage
	default:
		return coordinator.Create(nodePath, data, masterGrant(c.Key))
	}
	hostID := path.Base(nodePath)
	return coordinator.Create(nodePath, data, masterGrant(c.Key), coordinator.Grant{To: hostIdentity(hostID, c.HostPassword(hostID)), Rights: rights})
}
