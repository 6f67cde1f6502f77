package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

// memory is what one sync of a job leaves for the next. It saves requests and
// paces retries; no outcome depends on it, so a restart may lose it.
type memory struct {
	uid        types.UID
	generation int64
	// written is the job as our last status write returned it, while the cache may be behind.
	written *kubeflow.Job
	// doubted is the resourceVersion on which a status write failed, and may yet have landed.
	doubted string
	// dirtySince is when the status first had a change that can wait.
	dirtySince time.Time
	// quietUntil puts off the next sync: of a large job, or after the server asked for that.
	quietUntil time.Time

	// unprovided keeps the job's objects from existing, and refused its pods.
	unprovided, refused *kubeflow.Waiting
	// refusals counts the refusals in a row, and retryAt is when to try again.
	refusals int
	retryAt  time.Time

	explanation *kubeflow.Waiting
	// inquiredAt is when the cluster was last asked about a slow pod or a lost node.
	inquiredAt time.Time

	// launchStart is when the launch of the attempt began, and launched which attempt was last timed.
	launchStart time.Time
	launched    int32
	// created and deleted gather pods for one event each.
	created, deleted tally
}

// recall returns the memory of a job, and the newest version of it that we know.
func (s *syncer) recall(key runner.Key, job *kubeflow.Job) (*memory, *kubeflow.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.memories[key]
	if m == nil || m.uid != job.UID {
		m = &memory{uid: job.UID}
		s.memories[key] = m
	}
	if m.written != nil {
		if order, err := resourceversion.CompareResourceVersion(m.written.ResourceVersion, job.ResourceVersion); err == nil && order > 0 {
			job = m.written
		} else {
			m.written = nil
		}
	}
	// An edit may well be the remedy.
	if m.generation != job.Generation {
		m.generation, m.refusals, m.retryAt = job.Generation, 0, time.Time{}
	}
	return m, job
}

func (s *syncer) forget(key runner.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.memories, key)
}

// noteGone leaves word of a deleted job for its next sync, which no sync of the living job can overtake.
func (s *syncer) noteGone(job *kubeflow.Job) {
	s.metrics.count(s.metrics.deleted, job)
	key := runner.JobKey(job)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gone[key] = append(s.gone[key], job.UID)
}

func (s *syncer) takeGone(key runner.Key) []types.UID {
	s.mu.Lock()
	defer s.mu.Unlock()
	uids := s.gone[key]
	delete(s.gone, key)
	return uids
}
