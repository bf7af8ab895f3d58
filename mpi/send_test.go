package mpi_test

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/nempi/nempi/mpi"
)

// sends and receives have every way to move a slice, in one form.
var sends = map[string]func(c *mpi.Comm, src []byte, to, tag int) error{
	"Send":     mpi.Send[byte],
	"Ssend":    mpi.Ssend[byte],
	"Bsend":    mpi.Bsend[byte],
	"Isend":    func(c *mpi.Comm, src []byte, to, tag int) error { return errOf(mpi.Isend(c, src, to, tag).Wait()) },
	"Issend":   func(c *mpi.Comm, src []byte, to, tag int) error { return errOf(mpi.Issend(c, src, to, tag).Wait()) },
	"SendView": func(c *mpi.Comm, src []byte, to, tag int) error { return mpi.SendView(c, all(src), to, tag) },
	"IsendView": func(c *mpi.Comm, src []byte, to, tag int) error {
		return mpi.WaitAll(mpi.IsendView(c, all(src), to, tag))
	},
	"Sendrecv": func(c *mpi.Comm, src []byte, to, tag int) error {
		return errOf(mpi.Sendrecv(c, nil, mpi.ProcNull, 0, src, to, tag))
	},
	"SendrecvAppend": func(c *mpi.Comm, src []byte, to, tag int) error {
		return errOf2(mpi.SendrecvAppend(c, nil, mpi.ProcNull, 0, src, to, tag))
	},
	"SendrecvView": func(c *mpi.Comm, src []byte, to, tag int) error {
		return errOf(mpi.SendrecvView(c, mpi.View{}, mpi.ProcNull, 0, all(src), to, tag))
	},
	"SendInit": func(c *mpi.Comm, src []byte, to, tag int) error {
		return errOf(startOnce(mpi.SendInit(c, src, to, tag)))
	},
}

var receives = map[string]func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error){
	"Recv": mpi.Recv[byte],
	"Irecv": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return mpi.Irecv(c, dst, from, tag).Wait()
	},
	"RecvView": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return mpi.RecvView(c, all(dst), from, tag)
	},
	"IrecvView": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return mpi.IrecvView(c, all(dst), from, tag).Wait()
	},
	"Sendrecv": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return mpi.Sendrecv(c, dst, from, tag, nil, mpi.ProcNull, 0)
	},
	"SendrecvView": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return mpi.SendrecvView(c, all(dst), from, tag, mpi.View{}, mpi.ProcNull, 0)
	},
	"RecvInit": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		return startOnce(mpi.RecvInit(c, dst, from, tag))
	},
	"Mprobe": func(c *mpi.Comm, dst []byte, from, tag int) (mpi.Status, error) {
		m, status, err := c.Mprobe(from, tag)
		if err != nil {
			return status, err
		}
		return mpi.Mrecv(m, dst)
	},
}

func all[T any](s []T) mpi.View { return mpi.Strided(s, len(s), 1, 1) }

func startOnce(p *mpi.Persistent, err error) (mpi.Status, error) {
	if err != nil {
		return noStatus, err
	}
	return p.Start().Wait()
}

func TestEverySend(t *testing.T) {
	for name, send := range sends {
		t.Run(name, func(t *testing.T) {
			run(t, 2, pair(func(c *mpi.Comm) {
				for _, size := range sizes {
					src := pattern(size, size)
					must.NoError(send(c, src, 1, mpi.MaxTag))
					clear(src) // it is the caller's again
				}
			}, func(c *mpi.Comm) {
				for _, size := range sizes {
					expect(c, pattern(size, size), 0, mpi.MaxTag)
				}
			}))
		})
	}
}

func TestEveryReceiveStaysInsideItsBuffer(t *testing.T) {
	const guard = 64
	rooms := func(size int) []int { return []int{size, size + 9, max(size-1, 0), size / 2, min(size, 1), 0} }
	for name, receive := range receives {
		t.Run(name, func(t *testing.T) {
			run(t, 2, pair(func(c *mpi.Comm) {
				for _, size := range sizes {
					src := pattern(size, 1)
					for range rooms(size) {
						must.NoError(mpi.Send(c, src, 1, 7))
					}
				}
			}, func(c *mpi.Comm) {
				for _, size := range sizes {
					src := pattern(size, 1)
					for _, room := range rooms(size) {
						mem := bytes.Repeat([]byte{0xEE}, room+2*guard)
						want := slices.Clone(mem)
						n := copy(want[guard:guard+room], src)
						status, err := receive(c, mem[guard:guard+room], 0, 7)
						if room < size {
							must.ErrorIs(err, mpi.ErrTruncated)
						} else {
							must.NoError(err)
						}
						must.Equal(bytesStatus(0, 7, n), status)
						mustMatch(want, mem)
					}
				}
			}))
		})
	}
}

func TestReceivePostedBeforeOrAfterArrival(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, pair(func(c *mpi.Comm) {
			early := mpi.Isend(c, pattern(size, 1), 1, 1)
			signal(c, 1)
			await(c, 1)
			must.NoError(mpi.WaitAll(early, mpi.Isend(c, pattern(size, 2), 1, 2)))
		}, func(c *mpi.Comm) {
			got := make([]byte, size)
			posted := mpi.Irecv(c, got, 0, 2)
			await(c, 0)
			mustBePending(posted)
			signal(c, 0)
			must.Equal(bytesStatus(0, 2, size), ok(posted.Wait()))
			mustMatch(pattern(size, 2), got)
			expect(c, pattern(size, 1), 0, 1)
		}))
	})
}

func TestShortSendDoesNotWaitForItsReceive(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		for peer := range 2 {
			must.NoError(mpi.Send(c, pattern(1<<10, c.Rank()), peer, 0))
		}
		must.NoError(c.Barrier())
		for peer := range 2 {
			expect(c, pattern(1<<10, peer), peer, 0)
		}
		return nil
	})
}

func TestIssendWaitsForTheMatch(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, pair(func(c *mpi.Comm) {
			r := mpi.Issend(c, pattern(size, 1), 1, 0)
			await(c, 1)
			mustBePending(r)
			signal(c, 1)
			ok(r.Wait())
		}, func(c *mpi.Comm) {
			ok(c.Probe(0, 0))
			signal(c, 0)
			await(c, 0)
			expect(c, pattern(size, 1), 0, 0)
		}))
	})
}

func TestSsendReturnsAfterTheMatch(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		must.NoError(mpi.Ssend(c, []byte{1}, 1, 0))
		signal(c, 1)
	}, func(c *mpi.Comm) {
		returned := mpi.Irecv[byte](c, nil, 0, signalTag)
		ok(c.Probe(0, 0))
		for range 100 {
			mustBePending(returned)
		}
		expect(c, []byte{1}, 0, 0)
		ok(returned.Wait())
	}))
}

func TestBsendNeverWaits(t *testing.T) {
	sent := make(chan struct{})
	lengths := slices.Concat(sizes, slices.Repeat([]int{900}, 1000), sizes)
	run(t, 2, pair(func(c *mpi.Comm) {
		for i, size := range lengths {
			src := pattern(size, i)
			must.NoError(mpi.Bsend(c, src, 1, 0))
			clear(src)
		}
		sent <- struct{}{}
	}, func(c *mpi.Comm) {
		<-sent
		for i, size := range lengths {
			expect(c, pattern(size, i), 0, 0)
		}
	}))
}

func TestSendToSelf(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) error {
		for _, size := range sizes {
			src := pattern(size, 1)
			for _, send := range sends {
				got := make([]byte, size)
				r := mpi.Irecv(c, got, mpi.AnySource, mpi.AnyTag)
				must.NoError(send(c, src, 0, 3))
				must.Equal(bytesStatus(0, 3, size), ok(r.Wait()))
				mustMatch(src, got)
			}
			for _, receive := range receives {
				got, r := make([]byte, size), mpi.Issend(c, src, 0, 3)
				mustBePending(r)
				must.Equal(bytesStatus(0, 3, size), ok(receive(c, got, 0, 3)))
				mustMatch(src, got)
				ok(r.Wait())
			}
			must.NoError(mpi.Bsend(c, append(src, 1), 0, 3))
			must.ErrorIs(errOf(mpi.Recv(c, src, 0, 3)), mpi.ErrTruncated)
		}
		return nil
	})
}

func TestProcNull(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		nobody, before := mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, c.Stats()
		buf := pattern(large, 1)
		for name, send := range sends {
			must.NoError(send(c, buf, mpi.ProcNull, 1), name)
		}
		for name, receive := range receives {
			must.Equal(nobody, ok(receive(c, buf, mpi.ProcNull, 1)), name)
		}
		mustMatch(pattern(large, 1), buf)
		must.NoError(mpi.SendValue(c, 1, mpi.ProcNull, 1))
		must.Zero(value[int](c, mpi.ProcNull, 1))
		must.Equal(nobody, ok(c.Probe(mpi.ProcNull, 1)))
		found, status, err := c.Iprobe(mpi.ProcNull, 1)
		must.Equal([]any{true, nobody, nil}, []any{found, status, err})
		got, status, err := mpi.RecvAppend(c, []int{1}, mpi.ProcNull, 1)
		must.Equal([]any{[]int{1}, nobody, nil}, []any{got, status, err})
		must.Equal(before, c.Stats())
		return nil
	})
}

func TestSendrecvRing(t *testing.T) {
	for _, n := range []int{1, 2, 3} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			run(t, n, func(c *mpi.Comm) error {
				from, to := (c.Rank()+n-1)%n, (c.Rank()+1)%n
				for _, size := range sizes {
					want := pattern(size, from)
					// In place, overlapping either way, and apart.
					for _, at := range [][2]int{{0, 0}, {3, 0}, {0, 3}, {size, 0}} {
						mem := make([]byte, 2*size+3)
						dst, src := mem[at[0]:][:size], mem[at[1]:][:size]
						copy(src, pattern(size, c.Rank()))
						must.Equal(bytesStatus(from, from, size), ok(mpi.Sendrecv(c, dst, from, mpi.AnyTag, src, to, c.Rank())))
						mustMatch(want, dst)
					}
					src := pattern(size, c.Rank())
					got, _, err := mpi.SendrecvAppend(c, src[:0], from, 0, src, to, 0)
					mustMatch(want, ok(got, err))
					src = pattern(size, c.Rank())
					got, _, err = mpi.SendrecvAppend(c, src, from, 0, src, to, 0)
					mustMatch(slices.Concat(src, want), ok(got, err))
				}
				return nil
			})
		})
	}
}

func TestAppend(t *testing.T) {
	forms := map[string]func(c *mpi.Comm, dst [][3]int32, from, tag int) ([][3]int32, mpi.Status, error){
		"RecvAppend": mpi.RecvAppend[[3]int32],
		"IrecvAppend": func(c *mpi.Comm, dst [][3]int32, from, tag int) ([][3]int32, mpi.Status, error) {
			status, err := mpi.IrecvAppend(c, &dst, from, tag).Wait()
			return dst, status, err
		},
		"SendrecvAppend": func(c *mpi.Comm, dst [][3]int32, from, tag int) ([][3]int32, mpi.Status, error) {
			return mpi.SendrecvAppend(c, dst, from, tag, nil, mpi.ProcNull, 0)
		},
	}
	message := make([][3]int32, 10_000)
	for i := range message {
		message[i] = [3]int32{int32(i), 1, int32(-i)}
	}
	counts := []int{0, 1, 2, 100, len(message)}
	for name, receive := range forms {
		t.Run(name, func(t *testing.T) {
			run(t, 2, pair(func(c *mpi.Comm) {
				for _, n := range counts {
					for range 4 {
						must.NoError(mpi.Send(c, message[:n], 1, 5))
					}
					must.NoError(mpi.Send(c, make([]float32, 3*n+3), 1, 5))
				}
			}, func(c *mpi.Comm) {
				for _, n := range counts {
					for _, spare := range []int{-1, 0, n / 2, n + 1} {
						var dst [][3]int32
						if spare >= 0 {
							dst = append(make([][3]int32, 0, 1+spare), [3]int32{7, 8, 9})
						}
						got, status, err := receive(c, dst, 0, 5)
						must.Equal(mpi.Status{Source: 0, Tag: 5, Count: n, Bytes: 12 * n}, ok(status, err))
						must.True(slices.Equal(slices.Concat(dst, message[:n]), got))
						if spare >= n {
							must.Same(&dst[0], &got[0])
						}
					}
					got, _, err := receive(c, [][3]int32{{7, 8, 9}}, 0, 5)
					must.ErrorIs(err, mpi.ErrTypeMismatch)
					must.Equal([][3]int32{{7, 8, 9}}, got)
				}
			}))
		})
	}
}

func TestValues(t *testing.T) {
	type point struct {
		X  float64
		ID int8
	}
	big := [5000]int64{0: 1, 4999: 2}
	run(t, 2, pair(func(c *mpi.Comm) {
		must.NoError(errors.Join(mpi.SendValue(c, point{1.5, 2}, 1, 0), mpi.SendValue(c, big, 1, 0), mpi.SendValue(c, struct{}{}, 1, 0),
			mpi.Send[int](c, nil, 1, 0), mpi.Send(c, []int{4, 5}, 1, 0), mpi.SendValue(c, 6, 1, 0)))
	}, func(c *mpi.Comm) {
		p, status, err := mpi.RecvValue[point](c, 0, 0)
		must.Equal(point{1.5, 2}, ok(p, err))
		must.Equal(mpi.Status{Count: 1, Bytes: 16}, status)
		must.True(big == value[[5000]int64](c, 0, 0))
		value[struct{}](c, 0, 0)
		must.ErrorIs(errOf2(mpi.RecvValue[int](c, 0, 0)), mpi.ErrTypeMismatch)
		first, _, err := mpi.RecvValue[int](c, 0, 0)
		must.ErrorIs(err, mpi.ErrTruncated)
		must.Equal(4, first)
		must.Equal(6, value[int](c, 0, 0))
	}))
}

func TestStats(t *testing.T) {
	since := func(before, now mpi.Stats) [6]int64 {
		return [6]int64{now.Sent - before.Sent, now.BytesSent - before.BytesSent, now.Eager - before.Eager,
			now.Pipelined - before.Pipelined, now.Received - before.Received, now.BytesReceived - before.BytesReceived}
	}
	run(t, 2, pair(func(c *mpi.Comm) {
		before := c.Stats()
		must.NoError(errors.Join(mpi.SendValue(c, 1, 1, 0), mpi.WaitAll(mpi.Isend(c, pattern(100, 1), 1, 0)), mpi.Send(c, pattern(large, 1), 1, 0)))
		must.Equal([6]int64{3, 108 + large, 2, 1, 0, 0}, since(before, c.Stats()))
	}, func(c *mpi.Comm) {
		before := c.Stats()
		value[int](c, 0, 0)
		expect(c, pattern(100, 1), 0, 0)
		expect(c, pattern(large, 1), 0, 0)
		must.Equal([6]int64{0, 0, 0, 0, 3, 108 + large}, since(before, c.Stats()))
	}))
}

func TestCollectivesAgree(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) error {
		must.Equal(3, ok(mpi.AllreduceValue(c, c.Rank(), mpi.Sum)))
		buf := pattern(large, c.Rank())
		must.NoError(mpi.Bcast(c, buf, 1))
		mustMatch(pattern(large, 1), buf)
		return c.Barrier()
	})
}
