package compose

import (
	"cmp"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/compose-spec/compose-go/v2/types"

	"serviced/domain"
	"serviced/domain/template"
)

// converter makes a definition of one Compose service.
type converter struct {
	*reader
	project *project
	from    *types.ServiceConfig
	to      domain.Definition
}

func (c *converter) key(within string) string { return "services." + c.from.Name + "." + within }

func (c *converter) ignore(within, why string) { c.warn(c.key(within), "is ignored: %s", why) }

func index(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

func (c *converter) service() {
	s := c.from
	c.to.Settings = domain.Settings{
		Name: s.Name, ImageID: s.Image, RunAs: s.User, WorkingDir: s.WorkingDir, Hostname: template.Literal(s.Hostname),
		Privileged: s.Privileged, MemoryLimit: domain.Bytes(s.MemLimit), RAMCommitment: size(s.MemReservation),
		CPUShares: s.CPUShares, OomKillDisable: s.OomKillDisable, OomScoreAdj: int(s.OomScoreAdj),
	}
	if s.Image == "" {
		c.fault(c.key("image"), "is required, as serviced builds nothing: build the image, push it to a registry and name it here")
	}
	if s.StopGracePeriod != nil {
		c.to.StopSeconds = max(1, int(math.Ceil(seconds(s.StopGracePeriod))))
	}
	if s.Restart != "" && s.Restart != types.RestartPolicyAlways && s.Restart != types.RestartPolicyUnlessStopped {
		c.ignore("restart", restarts)
	}
	for _, name := range keysOf(s.Environment) {
		c.to.Environment = append(c.to.Environment, template.Literal(name+"="+*s.Environment[name]))
	}
	c.to.Instances.Default = s.GetScale()
	c.command()
	c.healthCheck()
	c.dependencies()
	c.configs()
	c.volumes()
	c.secrets()
	c.ports()
	c.aliases()
	c.nameLimits()
	c.gpus()
	if s.Deploy != nil {
		c.deploy(s.Deploy)
	}
}

func (c *converter) command() {
	entrypoint, command := c.from.Entrypoint, c.from.Command
	clears := entrypoint != nil && strings.Join(entrypoint, "") == ""
	switch {
	case clears && len(command) > 0:
		entrypoint, command = command, nil
	case clears:
		entrypoint = nil
		c.ignore("entrypoint", "an empty one needs a command")
	case command != nil && len(command) == 0 && len(entrypoint) == 0:
		c.ignore("command", "an empty one needs an entrypoint")
	}
	c.to.Entrypoint, c.to.Args = literals(entrypoint), literals(command)
}

func (c *converter) healthCheck() {
	from := c.from.HealthCheck
	if from == nil || from.Disable || len(from.Test) > 0 && from.Test[0] == "NONE" {
		return
	}
	check := domain.HealthCheck{Interval: seconds(from.Interval), Timeout: seconds(from.Timeout)}
	switch {
	case len(from.Test) < 2:
		c.ignore("healthcheck", "it has no test, and an image's own HEALTHCHECK is not run")
		return
	case from.Test[0] == "CMD":
		check.Exec = literals(from.Test[1:])
	default:
		check.Script = template.Literal(strings.Join(from.Test[1:], " "))
	}
	c.to.HealthChecks = map[string]domain.HealthCheck{"healthcheck": check}
}

func (c *converter) dependencies() {
	for _, name := range keysOf(c.from.DependsOn) {
		if c.from.DependsOn[name].Condition == types.ServiceConditionCompletedSuccessfully {
			c.ignore("depends_on."+name, "nothing waits for a service to complete, since "+restarts)
		} else if _, enabled := c.project.Services[name]; enabled {
			c.to.DependsOn = append(c.to.DependsOn, name)
		}
	}
}

func (c *converter) configs() {
	c.to.ConfigFiles = map[string]domain.ConfigFile{}
	for i, use := range c.from.Configs {
		config, at := c.project.Configs[use.Source], index("configs", i)
		if config.External {
			c.ignore(at, "the config "+use.Source+" is external, so no file is written: give it a file or content")
			continue
		}
		if config.File != "" {
			content, err := c.readFile(config.File)
			if config.Content = string(content); err != nil {
				c.fault("configs."+use.Source+".file", "%s cannot be read: %v", config.File, err)
			} else if !utf8.Valid(content) {
				c.fault("configs."+use.Source+".file", "%s is not UTF-8 text, so a template cannot hold it", config.File)
			}
		}
		name := within("/", cmp.Or(use.Target, use.Source))
		owner, permissions := access(types.FileReferenceConfig(use))
		c.to.ConfigFiles[name] = domain.ConfigFile{
			Filename: template.Literal(name), Content: template.Literal(config.Content), Owner: owner, Permissions: permissions,
		}
	}
}

func (c *converter) secrets() {
	for i, use := range c.from.Secrets {
		// Compose puts the project's name before a name that it makes up, but here secrets belong to the cluster.
		name, _ := lookUp(c.project.written, "secrets", use.Source, "name").(string)
		secret := domain.SecretUse{Name: cmp.Or(name, use.Source), File: within("/run/secrets/", cmp.Or(use.Target, use.Source))}
		secret.Owner, secret.Permissions = access(types.FileReferenceConfig(use))
		c.to.Secrets = append(c.to.Secrets, secret)
		c.warn(c.key(index("secrets", i)), "only names a secret: its value is set with `serviced secret set %s`", secret.Name)
	}
}

func within(dir, target string) string {
	if path.IsAbs(target) {
		return target
	}
	return dir + target
}

// access is a file's owner and mode. Compose lets everyone read it by default.
func access(use types.FileReferenceConfig) (owner, permissions string) {
	owner, permissions = use.UID, "0444"
	if use.GID != "" {
		owner = cmp.Or(use.UID, "0") + ":" + use.GID
	}
	if use.Mode != nil {
		permissions = use.Mode.String()
	}
	return owner, permissions
}

func (c *converter) deploy(d *types.DeployConfig) {
	if c.to.EveryHost = d.Mode == "global"; !c.to.EveryHost && d.Mode != "" && d.Mode != "replicated" {
		c.ignore("deploy.mode", "it must be replicated or global, since "+restarts)
	}
	if limits := d.Resources.Limits; limits != nil {
		c.to.MemoryLimit = cmp.Or(domain.Bytes(limits.MemoryBytes), c.to.MemoryLimit)
	}
	if reserved := d.Resources.Reservations; reserved != nil {
		c.to.RAMCommitment = cmp.Or(size(reserved.MemoryBytes), c.to.RAMCommitment)
		c.to.CPUCommitment = math.Round(float64(reserved.NanoCPUs)*1e6) / 1e6 // it was a float32
	}
	if policy := d.RestartPolicy; policy != nil && policy.Condition != "" && policy.Condition != "any" {
		c.ignore("deploy.restart_policy.condition", restarts)
	}
	c.placement(d.Placement)
	if d.UpdateConfig != nil {
		c.update(d.UpdateConfig)
	}
}

var comparison = regexp.MustCompile(`^\s*([^\s=!]+)\s*(==|!=)\s*([^,]*?)\s*$`)

func (c *converter) placement(p types.Placement) {
	const onlyLabels = "only node.labels.KEY and node.hostname can place a service"
	for i, constraint := range p.Constraints {
		if match := comparison.FindStringSubmatch(constraint); match != nil && label(match[1]) != "" {
			c.to.Constraints = append(c.to.Constraints, domain.Constraint(label(match[1])+strings.Replace(match[2], "==", "=", 1)+match[3]))
		} else {
			c.ignore(index("deploy.placement.constraints", i), onlyLabels+", with == or != and one value")
		}
	}
	for i, preference := range p.Preferences {
		at := index("deploy.placement.preferences", i)
		if c.to.Spread != "" {
			c.ignore(at, "a service is spread over one label only")
		} else if c.to.Spread = label(preference.Spread); c.to.Spread == "" {
			c.ignore(at, onlyLabels)
		}
	}
	if p.MaxReplicas == 1 {
		c.to.HostPolicy = domain.StrategyRequireSeparate
	} else if p.MaxReplicas > 1 {
		c.ignore("deploy.placement.max_replicas_per_node", "only a limit of 1 can be kept")
	}
}

// label is our name for an attribute of a node, if we have one.
func label(attribute string) string {
	if attribute == "node.hostname" {
		return domain.HostLabel
	}
	if key, ok := strings.CutPrefix(attribute, "node.labels."); ok {
		return key
	}
	return ""
}

func (c *converter) update(u *types.UpdateConfig) {
	c.to.Update.Order = domain.UpdateOrder(u.Order)
	c.to.Update.WatchSeconds = int(math.Ceil(seconds(&u.Monitor)))
	if u.Parallelism != nil {
		c.to.Update.BatchSize = int(min(cmp.Or(*u.Parallelism, domain.MaxInstances), domain.MaxInstances)) // 0 is all at once
	}
	switch u.FailureAction {
	case "", "rollback":
	case "pause":
		c.to.Update.AutoRevert = new(false)
	default:
		c.ignore("deploy.update_config.failure_action", "a failed update is reverted (rollback), or left as it stands (pause)")
	}
}

func literals(words []string) (texts []string) {
	for _, word := range words {
		texts = append(texts, template.Literal(word))
	}
	return texts
}

func seconds(d *types.Duration) float64 {
	if d == nil {
		return 0
	}
	return time.Duration(*d).Seconds()
}

// size spells an amount with a unit, where that is exact.
func size(n types.UnitBytes) domain.Size {
	switch short := domain.Size(domain.Bytes(n).String()); {
	case n == 0:
		return ""
	case short.Bytes() == domain.Bytes(n):
		return short
	default:
		return domain.Size(strconv.FormatInt(int64(n), 10))
	}
}
