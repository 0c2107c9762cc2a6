package dao

import (
	"encoding/json"
	"fmt"
	"strconv"

	"serviced/domain"
)

// workEncoder writes what encode would, but for the order of keys. A service's assignments mostly differ
// only in their numbers, so it marshals the rest once for all the hosts of a plan.
type workEncoder struct {
	byService map[string]*pattern
	buffer    []byte
}

// pattern is an assignment without Index and Serial, and its JSON.
type pattern struct {
	domain.Assignment
	json []byte
}

func newWorkEncoder() *workEncoder { return &workEncoder{byService: map[string]*pattern{}} }

// encode returns bytes that last until its next call.
func (e *workEncoder) encode(record *workRecord) []byte {
	bare := *record
	bare.Assignments = nil
	head := encode(&bare)
	if len(record.Assignments) == 0 {
		return head
	}
	out := append(append(e.buffer[:0], head[:len(head)-1]...), `,"Assignments":[`...)
	for i := range record.Assignments {
		a := &record.Assignments[i]
		out = strconv.AppendInt(append(out, `{"Index":`...), int64(a.Index), 10)
		out = strconv.AppendInt(append(out, `,"Serial":`...), a.Serial, 10)
		out = append(append(append(out, ','), e.patternOf(*a).json[1:]...), ',')
	}
	out[len(out)-1] = ']'
	out = append(out, '}')
	e.buffer = out
	return out
}

func (e *workEncoder) patternOf(a domain.Assignment) *pattern {
	a.Index, a.Serial = 0, 0
	p := e.byService[a.Service]
	if p == nil || p.Assignment != a {
		p = &pattern{Assignment: a}
		var err error
		if p.json, err = json.Marshal(&p.Assignment); err != nil {
			panic(fmt.Errorf("encode an assignment: %w", err))
		}
		e.byService[a.Service] = p
	}
	return p
}
