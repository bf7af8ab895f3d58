package progress

import (
	"slices"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
)

// A waiter that is asked for its stack gets askRounds naps of askNap to answer. That is
// ample for a goroutine to be scheduled, and well within the second that mpirun waits for a report.
const askRounds, askNap = 200, time.Millisecond

// A Record is what is known of a wait that has been looked at. Waits that end
// before anybody looks have none, and so cost no clock reading or stack walk.
type Record struct {
	ID       uint64
	Since    time.Duration // when it was first seen, by hw.Now
	Stack    diag.Stack    // nil until the waiter has been asked for it
	Reported bool
}

// An alarm calls a function at intervals for as long as anybody but a Server waits.
type alarm struct {
	idle    bool // the next waiter must set it
	period  time.Duration
	timer   *time.Timer
	call    func()
	records uint64
}

// Watch has call run, without the lock, about once a period while anybody waits.
// The caller holds the lock, and calls it at most once.
func (l *Loop) Watch(period time.Duration, call func()) {
	l.alarm = alarm{idle: true, period: period, timer: stoppedTimer(l.fireAlarm), call: call}
}

func (a *alarm) set() {
	if a.idle {
		a.idle = false
		a.timer.Reset(a.period)
	}
}

func (l *Loop) fireAlarm() {
	l.Lock()
	defer l.Unlock()
	if l.background.stopped {
		return
	}
	l.background.running.Add(1)
	defer l.background.running.Done()
	l.Unlock()
	l.alarm.call()
	l.Lock()
	l.alarm.idle = !l.background.stopped
	if !l.waiting[Caller].Empty() || !l.waiting[Bystander].Empty() {
		l.alarm.set()
	}
}

// Blocked returns the waiters, other than Servers, whose wait is not over, and
// gives each a Record.
func (l *Loop) Blocked() (blocked []*Waiter) {
	for _, role := range []Role{Caller, Bystander} {
		for w := range l.waiting[role].All() {
			if w.signalled && !w.asked {
				continue
			}
			if w.Record == nil {
				l.alarm.records++
				w.Record = &Record{ID: l.alarm.records, Since: hw.Now()}
			}
			blocked = append(blocked, w)
		}
	}
	return blocked
}

// AskStacks wakes the blocked waiters to put their stacks in their Records. It
// releases the lock while they do.
func (l *Loop) AskStacks() {
	for _, w := range l.Blocked() {
		if w.Record.Stack == nil {
			l.Signal(w)
			w.asked = true
		}
	}
	for i := 0; i < askRounds && slices.ContainsFunc(l.Blocked(), func(w *Waiter) bool { return w.asked }); i++ {
		l.Unlock()
		time.Sleep(askNap)
		l.Lock()
	}
}
