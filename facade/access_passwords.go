package facade

import (
	"context"
	"time"
	"unicode/utf8"

	"serviced/domain"
	"serviced/internal/pki"
)

const (
	minPasswordRunes = 8
	maxPasswordBytes = 1024
	// maxHashing bounds the memory and the cores that a flood of sign-ins can take from scheduling.
	maxHashing      = 2
	hashingPatience = 10 * time.Second
)

// passwords hashes a few at a time.
type passwords struct{ turns chan struct{} }

func newPasswords() passwords { return passwords{turns: make(chan struct{}, maxHashing)} }

func (p passwords) inTurn(ctx context.Context, work func()) error {
	ctx, cancel := context.WithTimeout(ctx, hashingPatience)
	defer cancel()
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
		work()
		return nil
	case <-ctx.Done():
		return domain.Errorf(domain.Unavailable, "this master is busy checking other passwords; try again")
	}
}

// hash refuses a password that is unfit, and never quotes it.
func (p passwords) hash(ctx context.Context, password string) (hash pki.PasswordHash, err error) {
	if utf8.RuneCountInString(password) < minPasswordRunes || len(password) > maxPasswordBytes {
		return "", domain.Errorf(domain.Invalid, "the password must have at least %d characters, and at most %d bytes", minPasswordRunes, maxPasswordBytes)
	}
	err = p.inTurn(ctx, func() { hash = pki.HashPassword(password) })
	return hash, err
}

func (p passwords) match(ctx context.Context, hash pki.PasswordHash, password string) (matches bool, err error) {
	if len(password) > maxPasswordBytes {
		return false, nil
	}
	err = p.inTurn(ctx, func() { matches = hash.Matches(password) })
	return matches, err
}
