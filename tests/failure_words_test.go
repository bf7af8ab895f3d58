package tests

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestALongErrorIsShownWhole(t *testing.T) {
	text := strings.Repeat("while reading: ", 200) + "the root cause"
	result := jobtest.Job{Ranks: 1}.Exec(t, func() {
		mpi.Run(func(*mpi.Comm) error { return errors.New(text) })
	})
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, text+"\nmpirun: rank 0 failed: while reading")
}

func TestAPanicsStackStartsInTheProgram(t *testing.T) {
	result := jobtest.Job{Ranks: 1}.Exec(t, func() {
		mpi.Run(func(*mpi.Comm) error { panic("boom") })
	})
	require.Regexp(t, `^panic: boom\n\ngoroutine .*:\n.*\n\t.*failure_words_test.go:\d+`, result.Stderr)
}
