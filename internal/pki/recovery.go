package pki

import (
	"encoding/hex"
	"errors"
	"strings"
)

const recoveryPrefix = "SERVICED-RECOVERY-KEY-"

// RecoveryKey seals what is secret in the cluster's backups. It tells nothing of the cluster key.
func (k Key) RecoveryKey() Key { return k.mac("recovery key", nil) }

// FormatRecoveryKey is a recovery key as one word.
func FormatRecoveryKey(k Key) string { return recoveryPrefix + hex.EncodeToString(k) }

// ParseRecoveryKey finds such a word in a text. Its error quotes none of that.
func ParseRecoveryKey(text string) (Key, error) {
	for word := range strings.FieldsSeq(text) {
		digits, found := strings.CutPrefix(word, recoveryPrefix)
		if key, err := hex.DecodeString(digits); found && err == nil && len(key) == keyBytes {
			return key, nil
		}
	}
	return nil, errors.New("it holds no recovery key, which is " + recoveryPrefix + " and 64 hexadecimal digits")
}
