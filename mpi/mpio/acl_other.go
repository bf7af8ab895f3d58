//go:build !linux

package mpio

func (*draft) inheritACL() error { return nil }
