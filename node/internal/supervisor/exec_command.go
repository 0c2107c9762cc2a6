package supervisor

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"serviced/domain"
	"serviced/node/internal/instance"
)

// errandProgram works out an operator's command, in the surroundings of the plan's own. It changes no file.
func errandProgram(plan *instance.Plan, t domain.Task) (*program, error) {
	p := &program{workDir: plan.WorkDir, startDir: cmp.Or(plan.StartDir, plan.WorkDir), onHost: plan.Runtime == domain.RuntimeProcess}
	account, err := lookUpUser(cmp.Or(t.User, "0"))
	switch {
	case err != nil:
		return nil, domain.Errorf(domain.Invalid, "cannot run as %s: %v", t.User, err)
	case t.User == "":
	case os.Geteuid() == 0:
		p.credential = credentialOf(account)
	case account.Uid != os.Geteuid():
		return nil, domain.Errorf(domain.Conflict, "cannot run as %s, since the agent is not root", t.User)
	}
	p.joinDeviceGroups(plan.Devices)
	secrets, err := secretVariables(plan.Secrets)
	if err != nil {
		return nil, err
	}
	p.env = slices.Concat([]string{"PATH=" + defaultPath}, os.Environ(), []string{"HOME=" + account.Home}, plan.Env, secrets)
	if t.Terminal != nil {
		p.env = append(p.env, "TERM="+cmp.Or(t.Terminal.Type, "xterm"))
	}
	p.env = lastWins(p.env)
	p.argv, err = errandWords(t, p.bestShell())
	return p, err
}

// bestShell is empty if there is none.
func (p *program) bestShell() string {
	for _, name := range []string{"bash", loginShell, "sh", shell} {
		if path, err := findProgram(name, p.startDir, p.env); err == nil {
			return path
		}
	}
	return ""
}

func errandWords(t domain.Task, shell string) ([]string, error) {
	switch {
	case t.Script == "" && len(t.Args) > 0:
		return t.Args, nil
	case t.Script == "" && shell == "":
		return nil, domain.Errorf(domain.Conflict, "the image has no shell, neither bash nor sh: name one of its programs after the service")
	case t.Script == "":
		return []string{shell}, nil
	case shell == "":
		words, err := splitWords(t.Script)
		return append(words, t.Args...), err
	case len(t.Args) == 0:
		return []string{shell, "-c", t.Script}, nil
	}
	text, takes := withArguments(t.Script)
	if !takes {
		return nil, domain.Errorf(domain.Invalid, `it takes no arguments: its text neither uses "$@" nor ends in a program that could be given them`)
	}
	return append([]string{shell, "-c", text, shell}, t.Args...), nil
}

// withArguments makes shell text pass its arguments to its last program, unless it sees to them itself.
func withArguments(text string) (result string, takes bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return text, true // the shell says what is wrong with it
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			takes = takes || node.Param != nil && isArgument(node.Param.Value)
		case *syntax.WordIter:
			takes = takes || !node.InPos.IsValid()
		case *syntax.FuncDecl:
			return false // it has arguments of its own
		}
		return true
	})
	if takes || len(file.Stmts) == 0 {
		return text, takes
	}
	for last := file.Stmts[len(file.Stmts)-1]; ; {
		switch command := last.Cmd.(type) {
		case *syntax.BinaryCmd:
			last = command.Y
		case *syntax.CallExpr:
			end := command.End().Offset()
			return text[:end] + ` "$@"` + text[end:], len(command.Args) > 0
		default:
			return text, false
		}
	}
}

func isArgument(parameter string) bool {
	position, _ := strconv.Atoi(parameter)
	return position > 0 || parameter == "@" || parameter == "*"
}
