// Package faults kills the servers while jobs run, records what clients were
// told, and then checks each promise against that history. The campaigns need
// hack/test-faults; the checkers, and their own tests, need nothing.
package faults

import (
	"fmt"
	"maps"
	"slices"
)

// Write is a change that the server acknowledged.
type Write struct {
	Job     string
	UID     string
	Version uint64
	// Mark is the annotation that the write added. Nothing ever removes one.
	Mark string
}

// Deletion is what a client knows of its attempt to delete a job.
type Deletion int

// A request that failed may have been carried out all the same.
const (
	NotDeleted Deletion = iota
	MaybeDeleted
	Deleted
)

// Stored is a job as a list shows it.
type Stored struct {
	UID     string
	Version uint64
	Marks   map[string]string
}

// CheckWrites returns each acknowledged write that the final state contradicts.
func CheckWrites(writes []Write, deletions map[string]Deletion, final map[string]Stored) []error {
	var faults []error
	owners := map[uint64]string{}
	for _, w := range writes {
		if other, taken := owners[w.Version]; taken && other != w.Job {
			faults = append(faults, fmt.Errorf("version %d was given to both %s and %s", w.Version, other, w.Job))
		}
		owners[w.Version] = w.Job
		job, exists := final[w.Job]
		_, marked := job.Marks[w.Mark]
		switch {
		case !exists && deletions[w.Job] == NotDeleted:
			faults = append(faults, fmt.Errorf("job %s, acknowledged at version %d, is lost", w.Job, w.Version))
		case !exists:
		case deletions[w.Job] == Deleted:
			faults = append(faults, fmt.Errorf("job %s is back after its deletion was acknowledged", w.Job))
		case job.UID != w.UID:
			faults = append(faults, fmt.Errorf("job %s was acknowledged as %s, and is now %s", w.Job, w.UID, job.UID))
		case job.Version < w.Version || !marked:
			faults = append(faults, fmt.Errorf("write %s to job %s, acknowledged at version %d, is lost", w.Mark, w.Job, w.Version))
		}
	}
	return faults
}

// Event is one change that a watch delivered.
type Event struct {
	Job     string
	Version uint64
	Deleted bool
}

// Stream is a list and the watches that followed on from it, up to the
// server's word that it could not go on. It promises every change in (From, Through].
type Stream struct {
	From, Through uint64
	// Listed holds the version of each job in the list.
	Listed map[string]uint64
	Events []Event
}

// State is what a client that trusts the stream believes at its end.
func (s *Stream) State() map[string]uint64 {
	state := map[string]uint64{}
	maps.Copy(state, s.Listed)
	for _, event := range s.Events {
		state[event.Job] = event.Version
		if event.Deleted {
			delete(state, event.Job)
		}
	}
	return state
}

// CheckWatches returns each change that a stream repeated, reordered or left out, going by
// what writers and the other streams were told. It also counts the deliveries that it could vouch for.
func CheckWatches(streams []*Stream, writes []Write) (vouched int, faults []error) {
	changes := map[uint64]string{}
	acknowledged := map[uint64]bool{}
	for _, stream := range streams {
		for _, event := range stream.Events {
			changes[event.Version] = event.Job
		}
		for job, version := range stream.Listed {
			changes[version] = job
		}
	}
	for _, w := range writes {
		changes[w.Version], acknowledged[w.Version] = w.Job, true
	}
	versions := slices.Sorted(maps.Keys(changes))
	for _, stream := range streams {
		delivered, last := map[uint64]string{}, stream.From
		for _, event := range stream.Events {
			if event.Version <= last {
				faults = append(faults, fmt.Errorf("a watch delivered version %d of job %s after version %d", event.Version, event.Job, last))
			}
			delivered[event.Version], last = event.Job, event.Version
		}
		first, _ := slices.BinarySearch(versions, stream.From+1)
		end, _ := slices.BinarySearch(versions, stream.Through+1)
		for _, version := range versions[first:end] {
			if delivered[version] != changes[version] {
				faults = append(faults, fmt.Errorf("a watch from version %d to %d missed version %d of job %s, and was not told",
					stream.From, stream.Through, version, changes[version]))
			} else if acknowledged[version] {
				vouched++
			}
		}
	}
	return vouched, faults
}

// Outcome is how a job ended.
type Outcome struct {
	Condition string
	Restarts  int32
	Attempt   int32
	// Pods is how many pods the job's scripted replica went through.
	Pods int
}

// CheckOutcomes returns each job that did not end as it does when nothing goes wrong.
func CheckOutcomes(want, got map[string]Outcome) []error {
	var faults []error
	for _, job := range slices.Sorted(maps.Keys(want)) {
		if got[job] != want[job] {
			faults = append(faults, fmt.Errorf("job %s ended as %+v, and with no fault ends as %+v", job, got[job], want[job]))
		}
	}
	return faults
}
