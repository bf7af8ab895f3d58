//go:build race

package shmcoll

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

// A lender that has recalled its loan may write while a reader still reads. The detector fails this test if it sees that read.
func TestTheDetectorDoesNotSeeAReadOfALoan(t *testing.T) {
	piece := []byte("a piece that has been lent")
	read := make(chan []byte)
	go func() { read <- lent(piece) }()
	runtime.RaceDisable() // so that this orders nothing
	<-read
	runtime.RaceEnable()
	piece[0] = 'A'

	require.Equal(t, piece, lent(piece))
}
