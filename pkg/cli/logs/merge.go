package logs

import (
	"bufio"
	"container/heap"
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

const parallelOpens = 32

// Merge writes what the sources hold now, in the order that it was written. With previous,
// it takes the run before each container's last restart. It holds one line of each log in memory.
func (r *Reader) Merge(ctx context.Context, sources []Source, previous bool, out io.Writer) error {
	ctx, closeAll := context.WithCancel(ctx)
	defer closeAll()
	opened := make([]head, len(sources))
	var group errgroup.Group
	group.SetLimit(parallelOpens)
	for i, source := range sources {
		group.Go(func() error {
			s, err := r.open(ctx, source, corev1.PodLogOptions{Previous: previous, TailLines: r.Tail})
			if err != nil {
				s = &stream{err: err}
			}
			opened[i] = head{s, i}
			return nil
		})
	}
	_ = group.Wait()

	var queue heads
	unread := 0
	advance := func(h head) {
		if h.err == nil && h.next() {
			heap.Push(&queue, h)
			return
		}
		if h.Closer != nil {
			_ = h.Close()
		}
		if h.err != nil {
			unread++
			r.Warn(sources[h.source].Pod, h.err)
		}
	}
	for _, h := range opened {
		advance(h)
	}
	buffered := bufio.NewWriter(out)
	for len(queue) > 0 {
		h := heap.Pop(&queue).(head)
		if _, err := buffered.Write(r.appendLine(buffered.AvailableBuffer(), sources[h.source], h.stream)); err != nil {
			return err
		}
		advance(h)
	}
	if err := buffered.Flush(); err != nil || unread == 0 {
		return err
	}
	return fmt.Errorf("%d of %d logs could not be read", unread, len(sources))
}

// head is a stream, and the index of its source.
type head struct {
	*stream
	source int
}

// heads is a heap, with the oldest line on top.
type heads []head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(head)) }

func (h heads) Less(i, j int) bool {
	return h[i].time.Before(h[j].time) || h[i].time.Equal(h[j].time) && h[i].source < h[j].source
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
