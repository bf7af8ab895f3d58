//go:build !linux

package mpio

import "os"

func reserve(*os.File, span) {}
