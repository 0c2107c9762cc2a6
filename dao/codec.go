package dao

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// format is the version of every record's layout. Raise it with any change that an older binary would misread.
const format = 1

const formatPrefix = `{"Format":1`

// encode writes a struct as a JSON object that starts with its format.
func encode(record any) []byte {
	body, err := json.Marshal(record)
	if err != nil {
		panic(fmt.Errorf("encode %T: %w", record, err)) // records hold only validated, plain data
	}
	if len(body) == len("{}") {
		return []byte(formatPrefix + "}")
	}
	body[0] = ','
	return append([]byte(formatPrefix), body...)
}

func decode[T any](data []byte) (*T, error) {
	if !bytes.HasPrefix(data, []byte(formatPrefix+",")) {
		var head struct{ Format int }
		if err := json.Unmarshal(data, &head); err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
		if head.Format != format {
			return nil, fmt.Errorf("it has format %d, and this serviced reads only format %d: run the release that wrote it, or a later one", head.Format, format)
		}
	}
	record := new(T)
	if err := json.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return record, nil
}
