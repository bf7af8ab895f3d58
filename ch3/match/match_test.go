package match

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/internal/seeded"
)

func drawKey(t *rapid.T, wild bool) Key {
	k := Key{rapid.Uint64Range(1, 2).Draw(t, "context"), rapid.Int32Range(0, 2).Draw(t, "source"), rapid.Int32Range(0, 2).Draw(t, "tag")}
	if wild {
		return k.in(form(rapid.IntRange(0, forms-1).Draw(t, "form")))
	}
	return k
}

func matches(receive, message Key) bool {
	return receive.Context == message.Context &&
		(receive.Source == AnySource || receive.Source == message.Source) &&
		(receive.Tag == AnyTag || receive.Tag == message.Tag)
}

// takeFirst removes and returns the first element that is wanted, or nil.
func takeFirst[T any](all *[]*T, wanted func(*T) bool) *T {
	i := slices.IndexFunc(*all, wanted)
	if i < 0 {
		return nil
	}
	found := (*all)[i]
	*all = slices.Delete(*all, i, i+1)
	return found
}

func TestPostedAgainstAList(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var p Receives[int]
		var naive []*Entry[int]
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "receives") {
					r := &Entry[int]{Key: drawKey(t, true)}
					p.Add(r)
					naive = append(naive, r)
				}
			},
			"arrive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "messages") {
					k := drawKey(t, false)
					require.Same(t, takeFirst(&naive, func(r *Entry[int]) bool { return matches(r.Key, k) }), p.Take(k))
				}
			},
			"cancel": func(t *rapid.T) {
				if len(naive) > 0 {
					i := rapid.IntRange(0, len(naive)-1).Draw(t, "which")
					p.Remove(naive[i])
					naive = slices.Delete(naive, i, i+1)
				}
			},
			"": func(t *rapid.T) { require.True(t, slices.Equal(naive, p.All())) },
		})
	})
}

func TestUnexpectedAgainstAList(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var u Messages[int]
		var naive []*Entry[int]
		receive := func(k Key) {
			m := u.Find(k)
			require.Same(t, takeFirst(&naive, func(m *Entry[int]) bool { return matches(k, m.Key) }), m)
			if m != nil {
				if len(naive)%2 == 0 {
					u.Claim(m)
					require.NotSame(t, m, u.Find(k))
				}
				u.Remove(m)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "messages") {
					m := &Entry[int]{Key: drawKey(t, false)}
					u.Add(m)
					naive = append(naive, m)
				}
			},
			"receive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "receives") {
					receive(drawKey(t, true))
				}
			},
			"": func(t *rapid.T) { require.True(t, slices.Equal(naive, u.All())) },
		})
		for len(naive) > 0 {
			receive(naive[0].Key)
		}
		require.True(t, u.Empty())
		require.Empty(t, u.AllClaimed())
	})
}

// Enough keys are in use to grow the table, and to close gaps inside long runs.
func TestIndexAgainstAMap(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var x index[int]
		naive := map[Key][]*list.Node[int]{}
		eachKey := func(t *rapid.T, f func(Key)) {
			k, step := drawKey(t, true), rapid.Int32Range(0, 3).Draw(t, "step")
			for range rapid.IntRange(1, 60).Draw(t, "keys") {
				f(k)
				k.Tag += step
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				eachKey(t, func(k Key) {
					n := &list.Node[int]{Owner: new(int)}
					x.push(k, n)
					naive[k] = append(naive[k], n)
				})
			},
			"remove": func(t *rapid.T) {
				eachKey(t, func(k Key) {
					if nodes := naive[k]; len(nodes) > 0 {
						i := len(nodes) / 2
						x.remove(k, nodes[i])
						naive[k] = slices.Delete(nodes, i, i+1)
					}
				})
			},
			"": func(t *rapid.T) {
				for k, nodes := range naive {
					if x.used == 0 {
						require.Empty(t, nodes)
					} else if got := x.first(k); (got == nil) != (len(nodes) == 0) || got != nil && got != nodes[0].Owner {
						t.Fatalf("key %v has the wrong first entry, of %d", k, len(nodes))
					}
				}
			},
		})
	})
}
