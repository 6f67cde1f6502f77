package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
)

// diary notes what was done, and when on synctest's clock.
type diary struct {
	start   time.Time
	mu      sync.Mutex
	entries []string
}

func (d *diary) note(what string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, fmt.Sprint(what, " at ", time.Since(d.start)))
}

func (d *diary) read() []string {
	time.Sleep(time.Minute)
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.entries)
}

func (d *diary) says(t *testing.T, want ...string) {
	t.Helper()
	if got := d.read(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func withChores(t *testing.T, test func(t *testing.T, c *chores, d *diary)) {
	synctest.Test(t, func(t *testing.T) {
		c := newChores(clock.RealClock{})
		go c.run(t.Context())
		test(t, c, &diary{start: time.Now()})
	})
}

// chore fails so many times before it succeeds.
func (d *diary) chore(name string, failures int) func(context.Context) error {
	return func(context.Context) error {
		if d.note(name); failures > 0 {
			failures--
			return errors.New("not now")
		}
		return nil
	}
}

func TestChoresWaitForALullButNotForEver(t *testing.T) {
	withChores(t, func(t *testing.T, c *chores, d *diary) {
		for tick := range 300 {
			if c.giveWay(); tick%200 == 0 {
				c.add(tick, d.chore(fmt.Sprint(tick), 0))
				c.add(tick, d.chore("a duplicate", 0))
			}
			time.Sleep(50 * time.Millisecond)
		}
		d.says(t, "0 at 10s", "200 at 15.05s")
	})
}

func TestAChoreThatFailsIsRepeatedAndHoldsUpNoOther(t *testing.T) {
	withChores(t, func(t *testing.T, c *chores, d *diary) {
		c.giveWay()
		c.add("a", d.chore("a", 2))
		c.add("b", d.chore("b", 0))
		d.says(t, "a at 100ms", "b at 100ms", "a at 1.1s", "a at 2.1s")
	})
}

func TestAChoreIsRepeatedWhileOthersWait(t *testing.T) {
	withChores(t, func(t *testing.T, c *chores, d *diary) {
		c.add("a", d.chore("a", 1))
		for range 40 {
			time.Sleep(50 * time.Millisecond)
			c.giveWay()
			c.add("b", d.chore("b", 0))
		}
		d.says(t, "a at 0s", "a at 1s", "b at 2.1s")
	})
}

// eventLog is a host on which each event expires at once, and which refuses those with the reason Refused.
type eventLog struct {
	record.EventSink
	*diary
}

func (l eventLog) Create(event *corev1.Event) (*corev1.Event, error) {
	if l.note(fmt.Sprint(event.Reason, " ", event.Count)); event.Reason == "Refused" {
		return nil, apierrors.NewBadRequest("no")
	}
	return event, nil
}

func (eventLog) Patch(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	return nil, apierrors.NewNotFound(corev1.Resource("events"), event.Name)
}

func jobNumber(i int) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "TFJob", Namespace: "ns", Name: fmt.Sprint("j", i), UID: types.UID(fmt.Sprint(i))}
}

func TestOnlyNormalEventsGiveWay(t *testing.T) {
	withChores(t, func(t *testing.T, c *chores, d *diary) {
		recorder := newRecorder(t.Context(), eventLog{diary: d}, c)
		c.giveWay()
		for _, reason := range []string{"Refused", "Routine", "Routine"} {
			recorder.Event(jobNumber(1), corev1.EventTypeNormal, reason, "")
		}
		recorder.Event(jobNumber(1), corev1.EventTypeWarning, "Trouble", "")
		d.says(t, "Trouble 1 at 0s", "Refused 1 at 100ms", "Routine 1 at 100ms", "Routine 2 at 100ms")
	})
}

type slowEventLog struct{ eventLog }

func (l slowEventLog) Create(event *corev1.Event) (*corev1.Event, error) {
	time.Sleep(10 * time.Millisecond)
	return l.eventLog.Create(event)
}

func TestASweepLosesNoEventToASlowHost(t *testing.T) {
	withChores(t, func(t *testing.T, c *chores, d *diary) {
		const jobs = 3000
		recorder := newRecorder(t.Context(), slowEventLog{eventLog{diary: d}}, c)
		for i := range jobs {
			recorder.Event(jobNumber(i), corev1.EventTypeNormal, "Routine", "")
			time.Sleep(time.Millisecond)
		}
		if got := strings.Count(strings.Join(d.read(), "\n"), "Routine"); got != jobs {
			t.Errorf("%d of %d events arrived", got, jobs)
		}
	})
}
