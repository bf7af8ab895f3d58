package ch3

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawKey(t *rapid.T, wild bool) key {
	k := key{rapid.Uint64Range(1, 2).Draw(t, "context"), rapid.Int32Range(0, 2).Draw(t, "source"), rapid.Int32Range(0, 2).Draw(t, "tag")}
	if wild {
		return k.in(form(rapid.IntRange(0, forms-1).Draw(t, "form")))
	}
	return k
}

func matches(receive, message key) bool {
	return receive.context == message.context &&
		(receive.source == AnySource || receive.source == message.source) &&
		(receive.tag == AnyTag || receive.tag == message.tag)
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
	rapid.Check(t, func(t *rapid.T) {
		var p posted
		var naive []*request
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "receives") {
					r := new(request)
					r.node.owner = r
					p.add(r, drawKey(t, true))
					naive = append(naive, r)
				}
			},
			"arrive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "messages") {
					k := drawKey(t, false)
					require.Same(t, takeFirst(&naive, func(r *request) bool { return matches(r.key, k) }), p.take(k))
				}
			},
			"cancel": func(t *rapid.T) {
				if len(naive) > 0 {
					i := rapid.IntRange(0, len(naive)-1).Draw(t, "which")
					p.remove(naive[i])
					naive = slices.Delete(naive, i, i+1)
				}
			},
			"": func(t *rapid.T) { require.Equal(t, len(naive), p.count) },
		})
	})
}

func TestUnexpectedAgainstAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var u unexpected
		var naive []*message
		receive := func(k key) {
			m := u.find(k)
			require.Same(t, takeFirst(&naive, func(m *message) bool { return matches(k, m.key) }), m)
			if m != nil {
				u.remove(m)
				u.recycle(m)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "messages") {
					n := rapid.IntRange(0, eagerLimit).Draw(t, "bytes")
					m := u.newMessage(&envelope{key: drawKey(t, false)}, n)
					require.Len(t, m.data, n)
					u.add(m)
					naive = append(naive, m)
				}
			},
			"receive": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "receives") {
					receive(drawKey(t, true))
				}
			},
			"": func(t *rapid.T) { require.True(t, slices.Equal(naive, u.all())) },
		})
		for len(naive) > 0 {
			receive(naive[0].key)
		}
		require.Zero(t, u.held)
		require.Zero(t, u.index.used)
	})
}

// Enough keys are in use to grow the table, and to close gaps inside long runs.
func TestIndexAgainstAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var x index[int]
		naive := map[key][]*node[int]{}
		eachKey := func(t *rapid.T, f func(key)) {
			k, step := drawKey(t, true), rapid.Int32Range(0, 3).Draw(t, "step")
			for range rapid.IntRange(1, 60).Draw(t, "keys") {
				f(k)
				k.tag += step
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				eachKey(t, func(k key) {
					n := &node[int]{owner: new(int)}
					x.push(k, n)
					naive[k] = append(naive[k], n)
				})
			},
			"remove": func(t *rapid.T) {
				eachKey(t, func(k key) {
					if nodes := naive[k]; len(nodes) > 0 {
						i := len(nodes) / 2
						x.remove(k, nodes[i])
						naive[k] = slices.Delete(nodes, i, i+1)
					}
				})
			},
			"": func(t *rapid.T) {
				for k, nodes := range naive {
					if got := x.first(k); (got == nil) != (len(nodes) == 0) || got != nil && got != nodes[0].owner {
						t.Fatalf("key %v has the wrong first entry, of %d", k, len(nodes))
					}
				}
			},
		})
	})
}
