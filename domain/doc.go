// Package domain holds the types that every other part shares, and the rules
// that make their values valid. It uses no network and reads no clock.
package domain
