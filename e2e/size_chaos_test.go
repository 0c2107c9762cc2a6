//go:build e2e && linux && chaos

package e2e

const long = true
