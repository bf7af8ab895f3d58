//go:build !race

package osu

const raceBuild = false
