package tcp

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/job"
)

func TestOnlyAHostThatIgnoresRepeatedTriesIsSilent(t *testing.T) {
	const minute = 60_000
	require.True(t, unanswered(&unix.TCPInfo{Last_ack_recv: minute, Last_data_recv: minute, Retransmits: 6}))
	require.True(t, unanswered(&unix.TCPInfo{Last_ack_recv: minute, Last_data_recv: minute, Probes: 3}))
	require.False(t, unanswered(&unix.TCPInfo{Last_ack_recv: minute, Last_data_recv: minute, Probes: 1}), "a full window, rarely probed")
	require.False(t, unanswered(&unix.TCPInfo{Last_ack_recv: 900, Last_data_recv: minute, Retransmits: 4}), "a burst of losses")
}

func TestTheLookForSilenceAllocatesNothing(t *testing.T) {
	j := newJob(t, 2, job.Settings{})
	j.greet(t, false)
	fd := j.links[0].establishedSockets()[0].fd
	var info unix.TCPInfo
	require.True(t, readInfo(fd, &info))
	require.EqualValues(t, unix.BPF_TCP_ESTABLISHED, info.State)
	require.Zero(t, testing.AllocsPerRun(100, func() { silent(fd) }))
}
