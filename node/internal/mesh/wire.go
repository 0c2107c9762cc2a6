// Package mesh carries connections between hosts under mutual TLS, from a Dialer to the Server in the far host's gateway.
//
// After the handshake the dialer sends a request and the server an answer, and from then on the bytes are the application's.
// Each of the two is a version byte, a length of two bytes, and JSON. Supervisors and gateways outlive upgrades,
// so fields may be added but never change meaning.
package mesh

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	version        = 1
	headerBytes    = 3
	maxMessage     = 4096
	connectTimeout = 2 * time.Second
)

// The refusals that say no more than that another instance should be tried.
var (
	ErrLeaving = errors.New("the instance is stopping")
	ErrUnready = errors.New("the instance is not healthy")
)

// Request names a port of the instance whose assignment has that key.
type Request struct {
	Key  string
	Port uint16
}

// answer has no Error if the instance has accepted the connection.
type answer struct {
	Error string `json:",omitempty"`
	Code  string `json:",omitempty"`
}

const (
	codeLeaving = "leaving"
	codeUnready = "unready"
)

func answerFor(err error) answer {
	switch {
	case err == nil:
		return answer{}
	case errors.Is(err, ErrLeaving):
		return answer{Error: err.Error(), Code: codeLeaving}
	case errors.Is(err, ErrUnready):
		return answer{Error: err.Error(), Code: codeUnready}
	default:
		return answer{Error: err.Error()}
	}
}

func (a answer) err() error {
	switch {
	case a.Code == codeLeaving:
		return ErrLeaving
	case a.Code == codeUnready:
		return ErrUnready
	case a.Error != "":
		return errors.New(a.Error)
	default:
		return nil
	}
}

func send(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(body) > maxMessage {
		return fmt.Errorf("a message of %d bytes is too long", len(body))
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte{version}, uint16(len(body))), body...))
	return err
}

// receive reads nothing beyond the message.
func receive(r io.Reader, message any) error {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint16(header[1:])
	if header[0] != version {
		return fmt.Errorf("version %d of the mesh protocol is newer than version %d; upgrade serviced on the older host", header[0], version)
	}
	if length > maxMessage {
		return fmt.Errorf("a message of %d bytes is too long", length)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}
