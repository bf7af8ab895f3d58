package ch3

// posted holds the receives that wait for a message, each under its own key,
// wildcards and all. A message matches at most one key of each form, so it
// compares the oldest receive of at most four lists.
type posted struct {
	index    index[request]
	count    int
	byForm   [forms]int
	sequence uint64
}

func (p *posted) add(r *request, k key) {
	p.sequence++
	r.key, r.sequence, r.stage = k, p.sequence, stagePosted
	p.index.push(k, &r.node)
	p.count++
	p.byForm[k.form()]++
}

func (p *posted) remove(r *request) {
	p.index.remove(r.key, &r.node)
	r.stage = stageNone
	p.count--
	p.byForm[r.key.form()]--
}

// find returns the oldest receive that a message with key k matches, or nil.
func (p *posted) find(k key) *request {
	oldest := p.index.first(k)
	if p.byForm[0] == p.count {
		return oldest
	}
	for f := form(1); f < forms; f++ {
		if p.byForm[f] == 0 {
			continue
		}
		if r := p.index.first(k.in(f)); r != nil && (oldest == nil || r.sequence < oldest.sequence) {
			oldest = r
		}
	}
	return oldest
}

// take is find and remove.
func (p *posted) take(k key) *request {
	if p.byForm[0] == p.count {
		r := p.index.pop(k)
		if r != nil {
			r.stage = stageNone
			p.count--
			p.byForm[0]--
		}
		return r
	}
	r := p.find(k)
	if r != nil {
		p.remove(r)
	}
	return r
}
