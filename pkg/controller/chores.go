package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	// lull is how long no job must have needed a request before chores are done.
	lull = 100 * time.Millisecond
	// patience is how long a chore waits for a lull at most.
	patience = 10 * time.Second
	// choreRest is the time from a failure until the next repetition.
	choreRest = time.Second
)

// chores are the requests that no job waits for: routine events, and the release of pods that
// stay. They are sent in order, one at a time, and give way to the jobs that are on their way.
type chores struct {
	clock clock.PassiveClock
	added chan struct{}

	mu sync.Mutex
	// failed chores are apart, so that their rests do not hold up the fresh ones.
	fresh, failed      []chore
	queued             sets.Set[any]
	busyUntil, retryAt time.Time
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
	c.fresh = append(c.fresh, chore{key, c.clock.Now().Add(patience), do})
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

// turn returns the queue whose first chore is next, or nil, and how long that has yet to wait. The caller holds the mutex.
func (c *chores) turn() (queue *[]chore, delay time.Duration) {
	now := c.clock.Now()
	if len(c.fresh) > 0 {
		queue, delay = &c.fresh, min(c.busyUntil.Sub(now), c.fresh[0].due.Sub(now))
	}
	if rest := c.retryAt.Sub(now); len(c.failed) > 0 && (queue == nil || rest < max(0, delay)) {
		return &c.failed, rest
	}
	return queue, delay
}

// delay is how long the next chore has yet to wait, if there is one.
func (c *chores) delay() (_ time.Duration, waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue, delay := c.turn()
	return delay, queue != nil
}

// doNext needs a chore to be waiting.
func (c *chores) doNext(ctx context.Context) {
	c.mu.Lock()
	queue, _ := c.turn()
	next := (*queue)[0]
	(*queue)[0], *queue = chore{}, (*queue)[1:]
	c.mu.Unlock()

	err := next.do(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.queued.Delete(next.key)
		return
	}
	c.failed, c.retryAt = append(c.failed, next), c.clock.Now().Add(choreRest)
	if ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "A background request failed, and will be repeated")
	}
}

func (c *chores) run(ctx context.Context) {
	for ctx.Err() == nil {
		var rested <-chan time.Time
		if delay, waiting := c.delay(); waiting && delay <= 0 {
			c.doNext(ctx)
			continue
		} else if waiting {
			rested = time.After(delay)
		}
		select {
		case <-ctx.Done():
		case <-c.added:
		case <-rested:
		}
	}
}
