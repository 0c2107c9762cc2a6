package edge

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hopByHop reports whether a header is about one connection. connection is the message's header of that name.
func hopByHop(name string, connection []string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return httpguts.HeaderValuesContainsToken(connection, name)
}

// reserved reports whether only the edge may write a header of a request.
func reserved(name string) bool {
	if strings.Contains(name, "_") { // CGI and its heirs read it as a dash
		name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	}
	switch name {
	case "Host", "Content-Length", "Transfer-Encoding", "Forwarded", "X-Real-Ip":
		return true
	case "Proxy": // CGI makes HTTP_PROXY of it
		return true
	}
	return strings.HasPrefix(name, "X-Forwarded-")
}

// requestTarget is the path and query as the client wrote them, or "" if the first line or the host cannot be passed on.
// net/http has checked the other headers, but for these HTTP/2 allows more than HTTP/1.1 does.
func requestTarget(r *http.Request) string {
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	if !strings.HasPrefix(target, "/") || strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c == 0x7f }) ||
		!httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host) {
		return ""
	}
	return target
}

// upgradeOf is the protocol that a request may switch to, or "".
func upgradeOf(r *http.Request) string {
	if r.ProtoMajor != 1 || r.ProtoMinor < 1 || r.ContentLength != 0 || !httpguts.HeaderValuesContainsToken(r.Header["Connection"], "upgrade") {
		return ""
	}
	// After h2c the client could send the instance any request, with any X-Forwarded-For.
	if httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "h2c") {
		return ""
	}
	return r.Header.Get("Upgrade")
}

// appendHead writes the head of the request for the instance. The framing comes from what net/http parsed, never from the client's words.
func appendHead(b []byte, r *http.Request, target, forwarded, upgrade string) []byte {
	b = append(append(append(b, r.Method...), ' '), target...)
	b = append(b, " HTTP/1.1\r\n"...)
	b = appendField(b, "Host", r.Host)
	b = appendFields(b, r.Header, r.Header["Connection"])
	b = append(b, forwarded...)
	b = appendField(b, "X-Forwarded-Host", r.Host)
	if httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		b = append(b, "TE: trailers\r\n"...)
	}
	if upgrade != "" {
		b = appendField(append(b, "Connection: Upgrade\r\n"...), "Upgrade", upgrade)
	}
	switch {
	case r.ContentLength < 0:
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
		for name := range r.Trailer {
			if httpguts.ValidHeaderFieldName(name) && !reserved(name) {
				b = appendField(b, "Trailer", name)
			}
		}
	case r.ContentLength > 0 || r.Header["Content-Length"] != nil || slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, r.Method):
		b = append(strconv.AppendInt(append(b, "Content-Length: "...), r.ContentLength, 10), "\r\n"...)
	}
	return append(b, "\r\n"...)
}

// appendFields writes those of a client's headers or trailers that go on.
func appendFields(b []byte, fields http.Header, connection []string) []byte {
	for name, values := range fields {
		if hopByHop(name, connection) || reserved(name) || !httpguts.ValidHeaderFieldName(name) {
			continue
		}
		for _, value := range values {
			if httpguts.ValidHeaderFieldValue(value) {
				b = appendField(b, name, value)
			}
		}
	}
	return b
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

// copyHeaders passes on the headers of a response.
func copyHeaders(to, from http.Header) {
	connection := from["Connection"]
	for name, values := range from {
		if !hopByHop(name, connection) {
			to[name] = values
		}
	}
}

// repeatable reports whether an instance may get the request twice.
func repeatable(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}
