package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

// originalLines has every command of the original serviced, as people's scripts write them.
// A | parts the spellings of a word, and each flag in brackets is tried by itself.
const originalLines = `
template list [-v|--verbose] [--show-fields=TemplateID,Name,Description]
template list ID
template add
template add FILE
template remove|rm ID ID
template deploy ID POOL DEPLOYMENT [--manual-assign-ips]
template compile DIR [--map=OLD,NEW]
pool list [-v|--verbose] [--show-fields=ID,Permissions]
pool list ID
pool add ID [--dfs] [--admin]
pool remove|rm ID ID
pool set-permission ID [--dfs|--dfs=false] [--admin|--admin=false]
pool set-conn-timeout ID 6.6s
pool list-ips ID [-v|--verbose] [--show-fields=InterfaceName,IPAddress,Type]
pool add-virtual-ip ID IP NETMASK INTERFACE
pool remove-virtual-ip ID IP
host list [-v|--verbose] [--show-fields=ID,Auth,Pool,Name,Addr,RPCPort,Cores,RAM,Cur/Max/Avg,Network,Release]
host list ID
host add HOST:4979 POOL [--memory=50%] [--nat-address=HOST:4979] [-k=FILE|--key-file=FILE] [-r|--register]
host add-private|addme HOST:4979 POOL [--memory=20G] [--nat-address=HOST:4979]
host register FILE|-
host set-memory ID SIZE
host remove|rm ID ID
key list HOSTID
key reset HOSTID [--nat-address=HOST:4979] [-k=FILE|--key-file=FILE] [-r|--register]
service list [-v|--verbose] [-a|--ascii] [--format={{.ID}}] [--show-fields=Name,ServiceID,Inst,ImageID,Pool,DState,Launch,DepID]
service list SVC [--no-prefix-match|--np]
service status [-a|--ascii] [--show-fields=Name,ServiceID,Status,Uptime,RAM,Cur/Max/Avg,Hostname,InSync,DockerID]
service status SVC [--np]
service start|stop|pause|restart SVC SVC [--auto-launch|--auto-launch=false] [-s|--sync] [--np]
service restart SVC/1 [--rebalance]
service add NAME IMAGE COMMAND --parent-id SVC [-p=tcp:80:web] [-q=tcp:5432:db]
service clone SVC [--suffix=x]
service remove|rm SVC
service edit SVC [-e=vi|--editor=vi]
service tune SVC [--instances=2] [--ramCommitment=1G] [--ramThreshold=80%] [--launchMode=auto]
service config list SVC
service config list SVC FILE
service config edit SVC FILE [-e=vi|--editor=vi]
service variable list SVC
service variable get|unset SVC KEY
service variable set SVC KEY VALUE
service shell SVC [-s=NAME|--saveas=NAME] [-i|--interactive] [--mount=/a,/b]
service shell SVC CMD -x
service run SVC [-i|--interactive] [--mount=/a] [--user=zenoss] [--logtostderr|--logtostderr=false] [--logstash|--logstash=false] [--logstash-settle-time=5s]
service run SVC NAME|help --any ARG
service attach|logs|action SVC|SVC/1
service attach|action SVC/1 CMD -x
service logs SVC/1 [-f|--follow] [--tail=10] [-t|--timestamps] [--since=1h]
service endpoints SVC [-i|--imports] [-a|--all] [-v|--verify]
service assign-ip SVC
service assign-ip SVC IP
service set-ip SVC ENDPOINT IP --port 80 --proto tcp
service remove-ip SVC ENDPOINT
service public-endpoints list [--ports] [--vhosts] [-v|--verbose] [--show-fields=Service,ServiceID,Endpoint,Type,Protocol,Name,Enabled]
service public-endpoints list SVC ENDPOINT
service public-endpoints port|vhost list [-v|--verbose] [--show-fields=Service,Name]
service public-endpoints port|vhost list SVC ENDPOINT
service public-endpoints port add SVC APP :80 http true [-r|--restart]
service public-endpoints vhost add SVC APP NAME true
service public-endpoints port|vhost remove|rm SVC APP NAME
service public-endpoints port|vhost enable SVC APP NAME false
service clear-emergency SVC
service snapshot SVC [-d=TEXT|--description=TEXT] [-t=TAG|--tag=TAG]
service list-snapshots SVC [-t|--show-tags]
snapshot add ID [-d=TEXT|--description=TEXT] [-t=TAG|--tag=TAG]
snapshot list [-t|--show-tags]
snapshot list ID
snapshot remove|rm [-f|--force]
snapshot remove|rm|commit|rollback SNAP
snapshot remove|rm|untag|tag ID TAG
snapshot rollback SNAP [--force-restart]
restore FILE
backup DIR [--exclude=SUBDIR] [--check] [--force]
log export [--from=2026.01.02] [--to=2026.01.03] [--service=SVC] [--file=FILE] [--out=FILE] [--group-by=day] [-n|--no-children] [-d]
script parse FILE
script run FILE [--service=SVC] [-n|--no-op]
docker sync|reset-registry
docker migrate-registry [--registry=HOST:5000] [-f|--override]
docker override OLD NEW
healthcheck
healthcheck NAME NAME
volume status [-v]
version [-v]
config
server
metric push NAME 1.5
debug enable-metrics|disable-metrics
`

// spellings gives each command line that a line of originalLines stands for.
func spellings(line string) [][]string {
	required, optional, _ := strings.Cut(line, " [")
	lines := [][]string{nil}
	for word := range strings.FieldsSeq(required) {
		var longer [][]string
		for spelling := range strings.SplitSeq(word, "|") {
			for _, start := range lines {
				longer = append(longer, append(slices.Clip(start), spelling))
			}
		}
		lines = longer
	}
	for _, start := range lines {
		for _, flag := range strings.FieldsFunc(optional, func(r rune) bool { return strings.ContainsRune("[]| ", r) }) {
			for _, dashed := range slices.Compact([]string{flag, strings.Replace(flag, "--", "-", 1)}) {
				lines = append(lines, append(slices.Clip(start), dashed))
			}
		}
	}
	return lines
}

func TestEveryCommandLineOfTheOriginalIsUnderstood(t *testing.T) {
	for text := range strings.SplitSeq(strings.TrimSpace(originalLines), "\n") {
		for _, args := range spellings(text) {
			root := rootCommand()
			line, err := parseLine(root, args)
			if !assert.NoError(t, err, "%q", args) {
				continue
			}
			reached := false
			line.command().Action = func(c *cli.Context) error {
				if reached = true; c.IsSet("show-fields") {
					flag, _ := line.lookUp("show-fields")
					_, known, _ := strings.Cut(flag.(cli.DocGenerationFlag).GetUsage(), "out of ")
					assert.Subset(t, strings.Split(known, ","), strings.Split(c.String("show-fields"), ","), "%q", args)
				}
				return nil
			}
			assert.Equal(t, outcome{}, runCommand(t, root, args...), "%q", args)
			assert.True(t, reached, "%q", args)
		}
	}
}

func TestListsBeginWithTheOriginalsColumns(t *testing.T) {
	for want, usual := range map[string]string{
		"TemplateID,Name,Description":  templateTable().usual,
		"ID,Permissions":               poolTable().usual,
		"InterfaceName,IPAddress,Type": poolIPTable().usual,
		"ID,Auth,Pool,Name,Addr,RPCPort,Cores,RAM,Cur/Max/Avg,Network,Release":                                 hostTable().usual,
		"Name,ServiceID,Inst,ImageID,Pool,DState,Launch,DepID":                                                 serviceTable().usual,
		"Name,ServiceID,Status,HC Fail,Uptime,RAM,Cur/Max/Avg,Hostname,InSync,DockerID":                        statusFields(false),
		"Name,ServiceID,Status,Healthcheck,Healthcheck Status,Uptime,RAM,Cur/Max/Avg,Hostname,InSync,DockerID": statusFields(true),
		"Name,ServiceID,Endpoint,Purpose,Host,HostIP,HostPort,ContainerID,ContainerIP,ContainerPort":           endpointTable(true).usual,
		"Service,ServiceID,Endpoint,Type,Protocol,Name,Enabled":                                                publicTable().usual,
		"Service Name,Container Name,Container ID,Health Check,Status":                                         strings.Join(titles(checkColumns()), ","),
	} {
		assert.True(t, strings.HasPrefix(usual+",", want+","), "%s does not begin with %s", usual, want)
	}
}

func TestACommandWithNoMeaningHereFailsAndNamesAnother(t *testing.T) {
	commands := allCommands(&cli.Command{Subcommands: absentCommands()})
	require.Len(t, commands, 7)
	for name, command := range commands {
		got := runCommand(t, rootCommand(), strings.Fields(name+" "+command.ArgsUsage)...)
		assert.Equal(t, exitFailure, got.code, name)
		assert.Empty(t, got.stdout, name)
		for _, advice := range strings.Split(got.stderr, "`serviced ")[1:] {
			advice, _, _ = strings.Cut(advice, "`")
			_, err := parseLine(rootCommand(), strings.Fields(advice))
			assert.NoError(t, err, "%s advises %s", name, advice)
		}
		assert.Contains(t, got.stderr, "`serviced ", name)
	}
}
