package embedded

import (
	"encoding/binary"
	"hash/crc32"

	"serviced/coordinator"
)

// A record is a checksum, the version, the creation serial, the number of grants, the grants and the data.
// bbolt has no checksums on data, so ours covers the path and the rest of the record.
const (
	versionAt  = 4
	createdAt  = 8
	countAt    = 16
	grantsAt   = 20
	grantBytes = len(digest{}) + 1
)

func encode(path string, n *node) []byte {
	record := make([]byte, grantsAt, grantsAt+len(n.grants)*grantBytes+len(n.Data))
	binary.BigEndian.PutUint32(record[versionAt:], uint32(n.Version))
	binary.BigEndian.PutUint64(record[createdAt:], uint64(n.Created))
	binary.BigEndian.PutUint32(record[countAt:], uint32(len(n.grants)))
	for _, g := range n.grants {
		record = append(append(record, g.to[:]...), byte(g.rights))
	}
	record = append(record, n.Data...)
	binary.BigEndian.PutUint32(record, checksum(path, record))
	return record
}

func decode(path string, record []byte) (*node, bool) {
	if len(record) < grantsAt || binary.BigEndian.Uint32(record) != checksum(path, record) {
		return nil, false
	}
	count, rest := int(binary.BigEndian.Uint32(record[countAt:])), record[grantsAt:]
	if count == 0 || count > len(rest)/grantBytes {
		return nil, false
	}
	n := &node{grants: make([]grant, count)}
	n.Version = int32(binary.BigEndian.Uint32(record[versionAt:]))
	n.Created = int64(binary.BigEndian.Uint64(record[createdAt:]))
	for i := range n.grants {
		n.grants[i] = grant{to: digest(rest), rights: coordinator.Rights(rest[grantBytes-1])}
		rest = rest[grantBytes:]
	}
	n.Data = append([]byte(nil), rest...)
	return n, true
}

func checksum(path string, record []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(path)), crc32.IEEETable, record[versionAt:])
}
