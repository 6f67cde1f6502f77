package controller

import (
	"context"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
)

const (
	// lull is how long no job must have needed a request before chores are done.
	lull = 100 * time.Millisecond
	// patience is how long a chore waits for a lull at most.
	patience = 10 * time.Second
	// choreRest follows a chore that failed.
	choreRest = time.Second
)

// chores are the requests that no job waits for: routine events, and the release of pods that
// stay. They are sent in order, one at a time, and give way to the jobs that are on their way.
type chores struct {
	clock clock.PassiveClock
	added chan struct{}

	mu        sync.Mutex
	queue     []chore
	queued    sets.Set[any]
	busyUntil time.Time
}

type chore struct {
	key any
	due time.Time
	do  func(context.Context) error
}

func newChores(clock clock.PassiveClock) *chores {
	return &chores{clock: clock, added: make(chan struct{}, 1), queued: sets.New[any]()}
}

// add queues a chore, unless one with that key is still to be done. It is repeated until it succeeds.
func (c *chores) add(key any, do func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued.Has(key) {
		return
	}
	c.queued.Insert(key)
	c.queue = append(c.queue, chore{key, c.clock.Now().Add(patience), do})
	select {
	case c.added <- struct{}{}:
	default:
	}
}

// giveWay says that a job is making a request.
func (c *chores) giveWay() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busyUntil = c.clock.Now().Add(lull)
}

// delay is how long the first chore has yet to wait, if there is one.
func (c *chores) delay() (_ time.Duration, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		c.queue = nil
		return 0, false
	}
	now := c.clock.Now()
	return min(c.busyUntil.Sub(now), c.queue[0].due.Sub(now)), true
}

// doFirst needs a chore to be waiting. One that fails goes to the back.
func (c *chores) doFirst(ctx context.Context) error {
	c.mu.Lock()
	first := c.queue[0]
	c.queue[0], c.queue = chore{}, c.queue[1:]
	c.mu.Unlock()

	err := first.do(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.queue = append(c.queue, first)
	} else {
		c.queued.Delete(first.key)
	}
	return err
}

func (c *chores) run(ctx context.Context) {
	for ctx.Err() == nil {
		var added <-chan struct{}
		var rested <-chan time.Time
		if delay, waiting := c.delay(); !waiting {
			added = c.added
		} else if delay > 0 {
			rested = time.After(delay)
		} else if err := c.doFirst(ctx); err != nil && ctx.Err() == nil {
			utilruntime.HandleErrorWithContext(ctx, err, "Tidying up")
			rested = time.After(choreRest)
		} else {
			continue
		}
		select {
		case <-ctx.Done():
		case <-added:
		case <-rested:
		}
	}
}
