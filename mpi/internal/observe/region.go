package observe

import (
	"strconv"
	"strings"
	"time"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
)

// These keep a rank's figures within one note to mpirun, even if a program puts a
// counter in its regions' names. Later names are summed under otherRegions.
const (
	maxRegionName  = 200
	maxRegionNames = 1000
	otherRegions   = "(other regions)"
)

// regions are the sums of -stats, by name. A region's start is subtracted from
// its sum, and its end added, so one that never ends takes no memory.
type regions struct {
	byName map[string]*diag.Region
	order  []*diag.Region
}

// WantsRegions reports whether BeginRegion would have any effect. It needs no lock.
func (o *Observer) WantsRegions() bool { return o.hooks.TimeWaits || o.hooks.Spans }

// BeginRegion starts a region, which the first call of end ends. Both take the lock.
func (o *Observer) BeginRegion(name string) (end func()) {
	if len(name) > maxRegionName {
		name = strings.ToValidUTF8(name[:maxRegionName], "") + "..."
	}
	var sum *diag.Region // nil once it has ended
	var span int64
	o.engine.Locked(func(ch3.Held) {
		sum, span = o.regions.named(name), o.beginSpan(diag.RegionBegan, strconv.Quote(name))
		now := hw.Now()
		sum.Calls++
		sum.Open++
		sum.Time -= now
		sum.Waited -= o.waitedBy(now)
	})
	return func() {
		o.engine.Locked(func(ch3.Held) {
			if sum != nil {
				now := hw.Now()
				endRegions(sum, 1, now, o.waitedBy(now))
				sum.Open--
				sum = nil
				o.endSpan(span)
			}
		})
	}
}

func endRegions(sum *diag.Region, n int64, now, waited time.Duration) {
	sum.Time += time.Duration(n) * now
	sum.Waited += time.Duration(n) * waited
}

func (r *regions) named(name string) *diag.Region {
	if len(r.order) >= maxRegionNames && r.byName[name] == nil {
		name = otherRegions
	}
	sum := r.byName[name]
	if sum == nil {
		if r.byName == nil {
			r.byName = map[string]*diag.Region{}
		}
		sum = &diag.Region{Name: name}
		r.byName[name], r.order = sum, append(r.order, sum)
	}
	return sum
}

// soFar returns the sums as if every region ended now, when the rank has waited for so long.
func (r *regions) soFar(now, waited time.Duration) []diag.Region {
	sums := make([]diag.Region, len(r.order))
	for i, sum := range r.order {
		sums[i] = *sum
		endRegions(&sums[i], sum.Open, now, waited)
	}
	return sums
}
