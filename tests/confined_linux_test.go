package tests

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestDirectCopyIsDenied(t *testing.T) {
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		t.Skip("the kernel has no seccomp:", err)
	}
	const sender, receiver = 0, 1
	for side, denied := range map[string]int{"sender": sender, "receiver": receiver} {
		t.Run(side+" from the start", func(t *testing.T) {
			jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
				if c.Rank() == denied {
					denyDirectCopy()
				}
				passAround(c, 3*mib+1, 2*untilDirect)
				if c.Rank() != denied {
					must.Zero(c.Stats().Direct, "the other rank cannot have read these")
				}
				return nil
			})
		})
		t.Run(side+" in a message", func(t *testing.T) {
			jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
				const size, fateful = 16 * mib, untilDirect - 2 // the second message of the trial
				direct := directExpected(c)
				noise, got := pattern(size+untilDirect, 1), make([]byte, size)
				senderPid := ok(mpi.BcastValue(c, os.Getpid(), sender))
				for i := range untilDirect {
					// A sender that runs may push a whole message before its receiver has tried to pull.
					stopsSender := c.Rank() == receiver && denied == receiver && i >= fateful
					var r mpi.Request
					if c.Rank() == sender {
						must.Equal(direct && i >= fateful, c.Stats().Direct > 0)
						r = mpi.Isend(c, noise[i:][:size], receiver, 0)
					} else {
						ok(c.Probe(sender, 0))
						if stopsSender {
							stop(senderPid)
						}
						r = mpi.Irecv(c, got, sender, 0)
					}
					if i == fateful && c.Rank() == denied {
						// By this signal the copy has begun. A poll moves one of its 16 pieces.
						if denied == sender {
							await(c, receiver)
						}
						_, _, err := r.Test()
						must.NoError(err)
						denyDirectCopy()
					} else if i == fateful && denied == sender {
						signal(c, sender)
					}
					if stopsSender {
						_, _, err := r.Test()
						must.NoError(err)
						must.NoError(unix.Kill(senderPid, unix.SIGCONT))
					}
					ok(r.Wait())
					if c.Rank() == receiver {
						mustMatch(noise[i:][:size], got)
					}
				}
				if c.Rank() == sender && denied == receiver {
					must.LessOrEqual(c.Stats().Direct, int64(2), "the last message must have fallen back")
				}
				return nil
			})
		})
	}
}

// confined returns a job whose ranks each run under unshare, or skips the test.
func confined(t *testing.T, args ...string) jobtest.Job {
	args = slices.Concat([]string{"--user", "--map-root-user"}, args)
	if !jobtest.IsRank() {
		if output, err := exec.Command("unshare", append(args, "true")...).CombinedOutput(); err != nil {
			t.Skipf("unshare is not permitted here: %v: %s", err, output)
		}
	}
	return jobtest.Job{Ranks: 3, Wrap: append([]string{"unshare"}, args...)}
}

func TestRanksInTheirOwnNamespaces(t *testing.T) {
	// In a pid namespace every rank is process 1, so a peer's pid names the rank itself.
	for name, args := range map[string][]string{"user": nil, "pid": {"--pid", "--fork", "--kill-child"}} {
		t.Run(name, func(t *testing.T) {
			confined(t, args...).Run(t, func(c *mpi.Comm) error {
				passAround(c, mib+1, 2*untilDirect)
				if name == "pid" {
					must.Zero(c.Stats().Direct)
				}
				return nil
			})
		})
	}
}

func TestDevShmIsNotNeeded(t *testing.T) {
	for name, script := range map[string]string{
		"tiny":    "mount -t tmpfs -o size=4k none /dev/shm",
		"full":    "mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/filler",
		"missing": "mount -t tmpfs none /dev",
	} {
		t.Run(name, func(t *testing.T) {
			confined(t, "--mount", "sh", "-c", script+` && exec "$@"`, "sh").Run(t, func(c *mpi.Comm) error {
				passAround(c, 8, 40)
				passAround(c, mib, 2)
				return nil
			})
		})
	}
}
