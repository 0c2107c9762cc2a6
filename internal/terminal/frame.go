// Package terminal carries a command's streams between a client and the place where it runs.
//
// The same frames travel the whole way: over WebSockets to the master and the agent, and from there over
// pipes. Only the two ends hold data back (see Flow), so every hop keeps reading, and sees at once that a
// neighbour has gone. docs/terminals.md describes the frames.
package terminal

import (
	"bytes"
	"encoding/json"

	"serviced/domain"
)

// Kind is the first byte of a frame.
type Kind byte

// The kinds of frame.
const (
	Request  Kind = 'r' // JSON: what to run
	Stdin    Kind = 'i'
	StdinEnd Kind = 'd'
	Resize   Kind = 'w' // a domain.Window
	Notice   Kind = 'n' // words for the operator
	Started  Kind = 's'
	Stdout   Kind = 'o'
	Stderr   Kind = 'e'
	Exit     Kind = 'x' // the exit code, in digits
	Failure  Kind = '!' // a domain.Error
	Ack      Kind = 'a' // how many more bytes of data have been consumed, in digits
)

// The bounds on a frame's payload.
const (
	// MaxRequest is for clients' frames, and for all that answer them.
	MaxRequest = 1 << 20
	// MaxOrder is for frames that may hold a spec.
	MaxOrder = 128 << 20
)

// Frame is one message.
type Frame struct {
	Kind    Kind
	Payload []byte
}

// Conn carries frames both ways. Send may be called by several goroutines at once.
type Conn interface {
	Send(Frame) error
	Receive() (Frame, error)
	// Close tells the other side that this one has gone. It may be called again.
	Close()
}

// Encode makes a frame of a value, which must be one that JSON can always encode.
func Encode(kind Kind, value any) Frame {
	payload, _ := json.Marshal(value)
	return Frame{Kind: kind, Payload: payload}
}

// Decode reads the payload as JSON. It passes over unknown keys, which a later release may send.
func (f Frame) Decode(value any) error { return f.decode(value, false) }

func (f Frame) decode(value any, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(f.Payload))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(value); err != nil {
		return domain.Errorf(domain.Invalid, "cannot read the message of kind %q: %v", f.Kind, err)
	}
	return nil
}

// Failed is the last frame of a command that has no exit code.
func Failed(err error) Frame {
	return Encode(Failure, domain.Error{Kind: domain.KindOf(err), Message: err.Error()})
}

// Outcome reads a last frame.
func (f Frame) Outcome() (code int, err error) {
	if f.Kind == Exit {
		err = f.Decode(&code)
		return code, err
	}
	var failure domain.Error
	if err := f.Decode(&failure); err != nil {
		return 0, err
	}
	return 0, &failure
}

// Last reports whether no frame follows this one.
func (f Frame) Last() bool { return f.Kind == Exit || f.Kind == Failure }

func (f Frame) isData() bool { return f.Kind == Stdin || f.Kind == Stdout || f.Kind == Stderr }

func (f Frame) bytes() []byte { return append([]byte{byte(f.Kind)}, f.Payload...) }

// Notify sends words for the operator. A client that has gone is noticed by whoever receives.
func Notify(client Conn, text string) { _ = client.Send(Frame{Kind: Notice, Payload: []byte(text)}) }

// readRequest receives the first frame.
func readRequest(client Conn, request any, strict bool) error {
	first, err := client.Receive()
	if err != nil {
		return err
	}
	if first.Kind != Request {
		return domain.Errorf(domain.Invalid, "the first message must be of kind %q, and say what to run", Request)
	}
	return first.decode(request, strict)
}

// Relay sends the request, passes frames both ways, and returns the command's exit code or failure.
// If the client goes away, the command's side is closed. If that side breaks, the error is what lost makes of the cause.
func Relay(client, command Conn, request any, lost func(cause error) error) (int, error) {
	go func() {
		// A command that has ended takes no more, but its last frames are still to be read.
		_ = command.Send(Encode(Request, request))
		for {
			frame, err := client.Receive()
			if err != nil {
				command.Close()
				return
			}
			_ = command.Send(frame)
		}
	}()
	for {
		frame, err := command.Receive()
		switch {
		case err != nil:
			return 0, lost(err)
		case frame.Last():
			return frame.Outcome()
		case client.Send(frame) != nil:
			command.Close()
		}
	}
}
