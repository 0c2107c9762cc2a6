// Package format writes records as JSON that names its format, and refuses formats that it does not know.
package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"serviced/internal/diskfile"
)

// Version numbers a layout. Raise it with any change that an older binary would misread.
type Version int

func (v Version) prefix() []byte { return strconv.AppendInt([]byte(`{"Format":`), int64(v), 10) }

// Encode writes a struct of plain, validated data.
func (v Version) Encode(record any) []byte {
	body, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", record, err))
	}
	if len(body) == len("{}") {
		return append(v.prefix(), '}')
	}
	body[0] = ','
	return append(v.prefix(), body...)
}

// Decode undoes Encode.
func (v Version) Decode(data []byte, record any) error {
	if !bytes.HasPrefix(data, append(v.prefix(), ',')) {
		var head struct{ Format Version }
		if err := json.Unmarshal(data, &head); err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
		if head.Format <= 0 {
			return errors.New("it is damaged: it names no format")
		}
		if head.Format != v {
			return fmt.Errorf("it has format %d, and this serviced reads only format %d: run the release that wrote it, or a later one", head.Format, v)
		}
	}
	if err := json.Unmarshal(data, record); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	return nil
}

// WriteFile replaces a file, which only its owner may read, in one durable step.
func (v Version) WriteFile(path string, record any) error {
	return diskfile.Write(path, v.Encode(record), 0o600)
}

// ReadFile undoes WriteFile. If there is no such file, it leaves the record as it is.
func (v Version) ReadFile(path string, record any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := v.Decode(data, record); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}
