//go:build !race

// Package race says whether the race detector is built in.
package race

// Enabled is true under go build -race.
const Enabled = false
