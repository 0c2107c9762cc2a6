package instance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"
)

// maxLine bounds what is read of a file that a container may have filled.
const maxLine = 64 << 10

// writeLine overwrites the start of a file with a checksum and a line of JSON. It works in place,
// because a mounted file cannot be renamed over, and because that needs no room on a full disk.
func writeLine(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "%s %s\n", checksum(data), data)
	return errors.Join(err, file.Close())
}

// readLine reads what writeLine wrote. It fails if it overlaps a write.
func readLine(path string, value any) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxLine))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	line, _, _ := bytes.Cut(content, []byte("\n"))
	sum, data, _ := bytes.Cut(line, []byte(" "))
	if string(sum) != checksum(data) {
		return fmt.Errorf("%s is empty or half written", path)
	}
	return json.Unmarshal(data, value)
}

func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }
