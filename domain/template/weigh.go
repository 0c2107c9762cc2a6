package template

import (
	"math/bits"
	"reflect"
	"slices"
	"text/template/parse"
)

// Comparing text, and sorting a map's keys to range over them, take a time that only the values tell.
// So the values are piped through these functions, which pay for that and hand them on unchanged.
const (
	weighText = "_weighText"
	weighKeys = "_weighKeys"
)

func call(function string, at parse.Pos) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: []parse.Node{parse.NewIdentifier(function).SetPos(at)}}
}

// weighComparisons has a pipeline's commands weigh what they compare or look up. A literal is paid for by its length.
func weighComparisons(pipe *parse.PipeNode) {
	var commands []*parse.CommandNode
	for _, command := range pipe.Cmds {
		if compares(command) {
			if len(commands) > 0 {
				commands = append(commands, call(weighText, command.Pos))
			}
			// The first operand is the map, or one side of each comparison, which ends with the shorter side.
			for i := 2; i < len(command.Args); i++ {
				command.Args[i] = weighed(command.Args[i])
			}
		}
		commands = append(commands, command)
	}
	pipe.Cmds = commands
}

func compares(command *parse.CommandNode) bool {
	function, ok := command.Args[0].(*parse.IdentifierNode)
	return ok && slices.Contains([]string{"eq", "ne", "lt", "le", "gt", "ge", "index"}, function.Ident)
}

func weighed(operand parse.Node) parse.Node {
	switch at := operand.Position(); operand.(type) {
	case *parse.StringNode, *parse.NumberNode, *parse.BoolNode, *parse.NilNode:
		return operand
	default:
		value := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: []parse.Node{operand}}
		return &parse.PipeNode{NodeType: parse.NodePipe, Pos: at, Cmds: []*parse.CommandNode{value, call(weighText, at)}}
	}
}

func (e *evaluator) weighText(v reflect.Value) (reflect.Value, error) {
	if v.Kind() != reflect.String {
		return v, nil
	}
	return v, e.spend(v.Len()/bytesPerStep, 0)
}

func (e *evaluator) weighKeys(v reflect.Value) (reflect.Value, error) {
	if v.Kind() != reflect.Map {
		return v, nil
	}
	steps := 0
	for entry := v.MapRange(); entry.Next(); {
		steps += 1 + len(entry.Key().String())/bytesPerStep
	}
	return v, e.spend(steps*bits.Len(uint(v.Len()))/2, 0)
}

// owe is spend for a function that cannot fail. If it was too much, the next step fails.
func (e *evaluator) owe(steps int) { _ = e.spend(steps, 0) }
