package edge

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"serviced/node/internal/mesh"
)

// inform passes on an interim response, such as 103 Early Hints.
func (x *exchange) inform(response *http.Response) {
	if response.StatusCode == http.StatusContinue {
		if x.upload != nil {
			x.upload.wanted.Wake() // net/http tells the client at the first read
		}
		return
	}
	if !x.r.ProtoAtLeast(1, 1) {
		return
	}
	copyHeaders(x.w.Header(), response.Header)
	x.expectProgress()
	x.w.WriteHeader(response.StatusCode)
	x.expectNothing()
	clear(x.w.Header())
}

// answer passes on the final response.
func (x *exchange) answer(response *http.Response) {
	if response.StatusCode == http.StatusSwitchingProtocols {
		x.switchProtocols(response)
		return
	}
	header := x.w.Header()
	copyHeaders(header, response.Header)
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	for name := range response.Trailer {
		header.Add("Trailer", name)
	}
	x.prepareHead()
	x.expectProgress()
	x.w.WriteHeader(response.StatusCode)
	delete(header, "Trailer")

	x.link.waiting = x
	if err := x.copyBody(response.Body); err != nil {
		x.breakOff()
	}
	if len(response.Trailer) > 0 {
		_ = x.flush() // or a short body would get a length, and no trailers
		for name, values := range response.Trailer {
			header[http.TrailerPrefix+name] = values
		}
	}
	x.expectProgress()
	x.finish(!response.Close)
}

// breakOff keeps the client from taking a part of the response for the whole. It does not return.
func (x *exchange) breakOff() {
	flushed := x.flush() == nil
	if x.r.ProtoMajor == 1 { // where a close may stand for the end of a body
		if flushed {
			mesh.AwaitDelivery(x.client.tcp, mesh.LastWords)
		}
		x.client.abort()
	}
	panic(http.ErrAbortHandler)
}

func (x *exchange) copyBody(body io.Reader) error {
	for {
		n, err := body.Read(x.buffer)
		if n > 0 {
			x.expectProgress()
			if _, err := x.w.Write(x.buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// expectProgress gives the client a while to take what is written next.
func (x *exchange) expectProgress() {
	if !x.unflushed {
		x.unflushed = true
		_ = x.control.SetWriteDeadline(time.Now().Add(x.client.edge.patience.stall))
	}
}

// expectNothing lifts that deadline, since the instance may be silent for as long as it likes.
func (x *exchange) expectNothing() {
	x.unflushed = false
	_ = x.control.SetWriteDeadline(time.Time{})
}

// flush is called before each wait for more of the body. So a stream is never held back, and a short response takes one write.
func (x *exchange) flush() error {
	if !x.unflushed {
		return nil
	}
	defer x.expectNothing()
	return x.control.Flush()
}

func (x *exchange) switchProtocols(response *http.Response) {
	chosen := response.Header.Get("Upgrade")
	if x.upgrade == "" || chosen == "" || !strings.Contains(strings.ToLower(x.upgrade), strings.ToLower(chosen)) {
		x.refuse(http.StatusBadGateway, "the service switched to a protocol that was not asked for")
		return
	}
	x.unwatch()
	conn, early, err := x.control.Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer x.client.forget()

	header := http.Header{"Connection": {"Upgrade"}, "Upgrade": {chosen}}
	copyHeaders(header, response.Header)
	head := bytes.NewBufferString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = header.Write(head)
	head.WriteString("\r\n")
	if x.sendBuffered(conn, head.Bytes(), x.link.reader) == nil && x.sendBuffered(x.link.conn, nil, early.Reader) == nil {
		x.client.join(conn, x.link)
	}
}

// sendBuffered writes head, and then what was read along with the head of a message.
func (x *exchange) sendBuffered(to net.Conn, head []byte, from *bufio.Reader) error {
	buffered, _ := from.Peek(from.Buffered())
	if head = append(head, buffered...); len(head) == 0 {
		return nil
	}
	_ = to.SetWriteDeadline(time.Now().Add(x.client.edge.patience.stall))
	if _, err := to.Write(head); err != nil {
		return err
	}
	return to.SetWriteDeadline(time.Time{})
}
