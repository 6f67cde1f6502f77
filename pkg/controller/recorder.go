package controller

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow/install"
)

// Component is the name under which the controller makes requests and reports events.
const Component = "training-controller"

func newRecorder(ctx context.Context, sink record.EventSink, chores *chores) record.EventRecorder {
	// One budget for each reason, so that a flood of restarts cannot crowd out a job's end.
	events := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
	}))
	events.StartRecordingToSink(routineSink{sink, chores})
	return events.NewRecorder(install.Scheme, corev1.EventSource{Component: Component})
}

// routineSink makes chores of normal events. That leaves the broadcaster's own
// queue, which drops whatever comes after the first thousand, to the warnings.
type routineSink struct {
	record.EventSink
	chores *chores
}

func (s routineSink) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.send(event, s.EventSink.Create)
}

func (s routineSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.send(event, func(event *corev1.Event) (*corev1.Event, error) {
		patched, err := s.EventSink.Patch(event, patch)
		if apierrors.IsNotFound(err) {
			// The event that this one repeats has expired.
			event.ResourceVersion = ""
			return s.EventSink.Create(event)
		}
		return patched, err
	})
}

func (s routineSink) send(event *corev1.Event, request func(*corev1.Event) (*corev1.Event, error)) (*corev1.Event, error) {
	if event.Type != corev1.EventTypeNormal {
		return request(event)
	}
	s.chores.add(event, func(ctx context.Context) error {
		_, err := request(event.DeepCopy())
		if _, refused := errors.AsType[*apierrors.StatusError](err); !refused || apierrors.IsTooManyRequests(err) {
			return err
		}
		if !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			klog.FromContext(ctx).Error(err, "An event was refused", "namespace", event.Namespace, "event", event.Name)
		}
		return nil
	})
	return event, nil
}
