//go:build race

package osu

// raceBuild keeps the messages of a window apart: the detector reports two
// receives in flight into one buffer.
const raceBuild = true
