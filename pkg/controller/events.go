package controller

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

// namesInEvent is how many pods an event names.
const namesInEvent = 8

// tally counts pods for one event, since an event for each would double a launch's requests.
type tally struct {
	names []string
	size  int
}

func (p *pass) note(t *tally, name string) {
	p.tallying.Lock()
	defer p.tallying.Unlock()
	if t.size++; t.size <= namesInEvent {
		t.names = append(t.names, name)
	}
}

// tellOf makes an event of a tally, and empties it.
func (p *pass) tellOf(t *tally, reason, done string) {
	slices.Sort(t.names)
	names := strings.Join(t.names, ", ")
	switch {
	case t.size > namesInEvent:
		p.tell(corev1.EventTypeNormal, reason, fmt.Sprintf("%s pods: %s and %d more", done, names, t.size-namesInEvent))
	case t.size > 1:
		p.tell(corev1.EventTypeNormal, reason, done+" pods: "+names)
	case t.size == 1:
		p.tell(corev1.EventTypeNormal, reason, done+" pod: "+names)
	}
	*t = tally{}
}

func (p *pass) tell(eventType, reason, message string) {
	if p.recorder != nil {
		p.recorder.Event(&corev1.ObjectReference{
			APIVersion: framework.OwnerAPIVersion, Kind: p.key.Kind.Name, Namespace: p.key.Namespace, Name: p.key.Name, UID: p.job.UID,
		}, eventType, reason, message)
	}
}
