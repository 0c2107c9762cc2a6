//go:build e2e && linux && !chaos

package e2e

// long gives the tests that have a short form their full size. The build tag chaos sets it.
const long = false
