package faults

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
)

// history is a faultless run, into which each test plants one fault.
type history struct {
	writes    []Write
	deletions map[string]Deletion
	final     map[string]Stored
	streams   []*Stream
}

func soundHistory() *history {
	events := []Event{{"a", 2, false}, {"b", 3, false}, {"a", 4, false}, {"a", 5, false}, {"b", 7, true}}
	return &history{
		writes:    []Write{{"a", "uid-a", 2, "create"}, {"b", "uid-b", 3, "create"}, {"a", "uid-a", 4, "second"}},
		deletions: map[string]Deletion{"b": Deleted},
		final:     map[string]Stored{"a": {"uid-a", 5, map[string]string{"create": "", "second": ""}}},
		streams: []*Stream{
			{From: 1, Through: 7, Events: slices.Clone(events)},
			// This watcher was told after version 3 that it must list again.
			{From: 1, Through: 3, Events: slices.Clone(events[:2])},
			{From: 4, Through: 9, Listed: map[string]uint64{"a": 4, "b": 3}, Events: slices.Clone(events[3:])},
		},
	}
}

func TestCheckersCatchEachPlantedFault(t *testing.T) {
	drop := func(stream *Stream, i int) { stream.Events = slices.Delete(stream.Events, i, i+1) }
	for name, test := range map[string]struct {
		plant func(*history)
		want  string
	}{
		"none":                              {func(*history) {}, ""},
		"unanswered deletion, carried out":  {func(h *history) { h.deletions["b"] = MaybeDeleted }, ""},
		"unanswered deletion, dropped":      {func(h *history) { h.deletions["a"] = MaybeDeleted }, ""},
		"lost create":                       {func(h *history) { delete(h.final, "a") }, "job a, acknowledged at version 2, is lost"},
		"lost update under a later one":     {func(h *history) { delete(h.final["a"].Marks, "second") }, "write second to job a"},
		"lost deletion":                     {func(h *history) { h.final["b"] = Stored{"uid-b", 3, map[string]string{"create": ""}} }, "job b is back"},
		"lost create, made again":           {func(h *history) { h.writes[0].UID = "earlier" }, "acknowledged as earlier"},
		"version given twice":               {func(h *history) { h.writes[1].Version = 2 }, "version 2 was given to both"},
		"write that no watch saw":           {func(h *history) { drop(h.streams[0], 1); drop(h.streams[1], 1) }, "missed version 3 of job b"},
		"change that only a peer saw":       {func(h *history) { drop(h.streams[0], 3) }, "missed version 5 of job a"},
		"deletion skipped before bookmark":  {func(h *history) { drop(h.streams[2], 1) }, "missed version 7 of job b"},
		"watch that resumed past its place": {func(h *history) { h.streams[1].Through = 4 }, "missed version 4 of job a"},
		"repeated event":                    {func(h *history) { h.streams[1].Events = append(h.streams[1].Events, Event{"b", 3, false}) }, "version 3 of job b after version 3"},
		"reordered events":                  {func(h *history) { slices.Reverse(h.streams[1].Events) }, "version 2 of job a after version 3"},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			test.plant(h)
			_, missed := CheckWatches(h.streams, h.writes)
			err := errors.Join(append(missed, CheckWrites(h.writes, h.deletions, h.final)...)...)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestWatchesVouchOnlyForAcknowledgedWrites(t *testing.T) {
	h := soundHistory()
	if vouched, _ := CheckWatches(h.streams, h.writes); vouched != 5 {
		t.Errorf("vouched for %d deliveries, want 5", vouched)
	}
	if state := h.streams[2].State(); !maps.Equal(state, map[string]uint64{"a": 5}) {
		t.Errorf("the stream ends in %v", state)
	}
}

func TestOutcomesMustMatchInFull(t *testing.T) {
	calm := Outcome{Condition: "Succeeded", Restarts: 1, Attempt: 1, Pods: 2}
	want := map[string]Outcome{"same": calm, "counted twice": calm, "ran twice": calm, "lost": calm}
	got := map[string]Outcome{"same": calm, "counted twice": {"Succeeded", 2, 1, 2}, "ran twice": {"Succeeded", 1, 1, 3}}
	if faults := CheckOutcomes(want, got); len(faults) != 3 || strings.Contains(errors.Join(faults...).Error(), "job same") {
		t.Errorf("got %v", faults)
	}
}
