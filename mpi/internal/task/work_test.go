package task

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/shmseg"
)

// once is the Steps of a task that is one call of the program's code.
type once struct {
	Steps
	work func()
}

func (*once) Begin()                 {}
func (*once) End(err error) error    { return err }
func (*once) RunningElsewhere() bool { return false }

func (o *once) Work() {
	o.work()
	o.work = nil
}

func (o *once) Advance() Next {
	if o.work == nil {
		return End
	}
	return Work
}

// Else the background poller would leave, and each later step wait for its timer.
func TestTheSchedulerStaysInTheRoundWhileAWorkerHasATask(t *testing.T) {
	place := placetest.Place(0, 1)
	e := ch3.New(place, shmseg.OnHeap(place)[0], nil, nil)
	defer e.Stop()
	defer e.Fail(io.EOF)
	c, s := e.Channel(ch3.FirstContext, 0, []int32{0}), NewScheduler(e)
	turns := 0
	s.poller = func() bool {
		turns++
		return s.poll()
	}
	turnsInRounds := func(rounds int) int {
		s.Lock()
		defer s.Unlock()
		turns = 0
		for range rounds {
			s.loop.Poll()
		}
		return turns
	}

	during := 0
	h := s.Start(&c, &Task{Steps: &once{work: func() { during = turnsInRounds(3) }}})
	<-h.Done()
	_, err := h.Wait()
	require.NoError(t, err)
	require.Equal(t, 3, during)
	require.LessOrEqual(t, turnsInRounds(3), 1, "with no task left")
}
