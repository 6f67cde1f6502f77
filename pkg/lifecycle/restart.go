package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

const (
	// dragWindow is how close to a peer's loss an exit must be to count as its consequence.
	dragWindow = time.Minute
	maxBackoff = 5 * time.Minute
	// firstSignalCode is the lowest exit code of a process that was killed.
	firstSignalCode = 128
)

// The verdicts on a setback that are no restart.
const (
	fatal      Cause = "fatal"
	expendable Cause = "expendable"
)

// handleAll acts on each setback in turn. It returns false if one of them restarted the job.
// A job that has won is past restarting, but an earlier fatal failure still fails it.
func (d *decision) handleAll(setbacks []setback, won bool) bool {
	ahead := slices.DeleteFunc(slices.Clone(setbacks), func(s setback) bool { return s.outcome != disrupted })
	for i, s := range setbacks {
		if s.outcome == disrupted {
			ahead = ahead[1:]
		}
		if s.role.replicas[s.index].pod != s.pod {
			continue
		}
		cause := d.verdict(s, ahead)
		if !d.charge(s, cause) {
			return true
		}
		switch {
		case cause == expendable:
			s.role.replicas[s.index].abandoned = true
		case d.policy.RestartScope != kubeflow.RestartScopeJob:
			d.restartReplica(s, cause)
		case won:
			for _, rest := range setbacks[i:] {
				d.dismiss(rest)
			}
			return true
		default:
			d.restartJob(s, cause)
			return false
		}
	}
	return true
}

// verdict says what a setback leads to. ahead are the disruptions that are still to be handled.
func (d *decision) verdict(s setback, ahead []setback) Cause {
	if rule := d.ruleFor(s); rule != nil {
		return map[kubeflow.FailureAction]Cause{
			kubeflow.FailureActionFail: fatal, kubeflow.FailureActionRestart: CauseFailure, kubeflow.FailureActionRestartUncounted: CauseRule,
		}[rule.Action]
	}
	policy := s.role.RestartPolicy
	switch {
	case s.outcome == disrupted:
		return CauseDisruption
	case isNear(d.ledger.LastDisruptionTime, s.at) && d.ledger.LastDisruptedPod != s.pod.Name,
		len(ahead) > 0 && ahead[0].pod != s.pod && isNear(stamp(ahead[0].at), s.at):
		return CauseDragged
	case s.inPlace, policy == kubeflow.RestartPolicyOnFailure, policy == kubeflow.RestartPolicyAlways,
		policy == kubeflow.RestartPolicyExitCode && (s.code == nil || *s.code >= firstSignalCode),
		s.role.Name == kubeflow.Launcher && isNear(d.ledger.LastWorkerLossTime, s.at):
		return CauseFailure
	case policy == kubeflow.RestartPolicyNever && s.role.Name == kubeflow.Worker && d.rules.ExpendableWorkers:
		return expendable
	}
	return fatal
}

func isNear(loss *metav1.Time, exit time.Time) bool {
	return loss != nil && exit.Sub(loss.Time).Abs() <= dragWindow
}

// ruleFor returns the first failure rule that matches, or nil. A disruption matches only a rule that names it.
func (d *decision) ruleFor(s setback) *kubeflow.FailureRule {
	for i := range d.policy.FailureRules {
		rule := &d.policy.FailureRules[i]
		reason := len(rule.Reasons) == 0 || slices.Contains(rule.Reasons, s.reason)
		if s.outcome == disrupted {
			reason = slices.Contains(rule.Reasons, kubeflow.ReasonDisrupted)
		}
		codes := rule.ExitCodes
		code := codes == nil || s.code != nil && slices.Contains(codes.Values, *s.code) == (codes.Operator == kubeflow.ExitCodeIn)
		if reason && code && (len(rule.Roles) == 0 || slices.Contains(rule.Roles, string(s.role.Name))) {
			return rule
		}
	}
	return nil
}

// charge enters a setback in the status and against backoffLimit. It returns false if that failed the job.
func (d *decision) charge(s setback, cause Cause) bool {
	d.write(First)
	if s.exits > 0 {
		d.recordFailure(s)
	}
	if cause == fatal {
		d.failBy(s, ReplicaFailed, "")
		return false
	}
	if cause == CauseFailure && s.exits > 0 {
		limit := *d.policy.BackoffLimit
		if s.exits > limit-d.Status.Restarts {
			d.Status.Restarts = max(d.Status.Restarts, limit)
			d.failBy(s, BackoffLimitExceeded, fmt.Sprintf("its backoffLimit of %d is spent", limit))
			return false
		}
		d.Status.Restarts += s.exits
	}
	if s.outcome == failed && !s.inPlace {
		s.role.failed++
	}
	if cause != expendable && s.exits > 0 {
		if d.Restarts == nil {
			d.Restarts = map[Cause]int{}
		}
		d.Restarts[cause] += int(s.exits)
	}
	return true
}

// failBy fails the job, and counts the replica as failed even if the kubelet would retry it.
func (d *decision) failBy(s setback, reason, why string) {
	if r := &s.role.replicas[s.index]; r.doneAt.IsZero() {
		r.abandoned = true
		s.role.failed++
	}
	d.fail(reason, why)
}

func (d *decision) restartReplica(s setback, cause Cause) {
	if s.outcome == disrupted {
		d.noteDisruption(s)
	} else if s.role.Name == kubeflow.Worker && d.role(kubeflow.Launcher) != nil {
		d.ledger.LastWorkerLossTime = stamp(s.at)
	}
	r := &s.role.replicas[s.index]
	// The kubelet would rerun a launcher without waiting for its workers, and spend the budget.
	premature := s.role.Name == kubeflow.Launcher && r.doneAt.IsZero() && framework.LauncherWaits(d.spec) && !d.workersAreReady()
	if s.inPlace && !premature {
		d.dismiss(s)
		return
	}
	d.retire(r)
	r.setbacks++
	if end := d.backoffEnd(r.setbacks); end != nil {
		r.restartTime = end.Unix()
	}
	d.noteRestart("is replacing a pod", s, cause)
}

// dismiss marks a setback as handled.
func (d *decision) dismiss(s setback) {
	if r := &s.role.replicas[s.index]; s.inPlace {
		r.retries += s.exits
	} else {
		d.retire(r)
	}
}

func (d *decision) restartJob(s setback, cause Cause) {
	d.openAttempt(d.Status.Attempt + 1)
	d.ledger.JobRestarts++
	d.ledger.RestartTime = d.backoffEnd(d.ledger.JobRestarts)
	d.noteRestart("is restarting all its replicas", s, cause)
}

// backoffEnd is when the nth restart may begin: the first at once, and the others after 1 s, 2 s, 4 s and so on.
func (d *decision) backoffEnd(nth int32) *metav1.Time {
	if nth < 2 {
		return nil
	}
	delay := min(maxBackoff, time.Second<<min(nth-2, 16))
	return stamp(d.Now.Add(delay + time.Second - 1))
}

func (d *decision) noteDisruption(s setback) {
	pod := s.pod.Name
	if isNear(d.ledger.LastDisruptionTime, s.at) && d.ledger.LastDisruptedPod != pod {
		pod = ""
	}
	d.ledger.LastDisruptedPod = pod
	if last := d.ledger.LastDisruptionTime; last == nil || s.at.After(last.Time) {
		d.ledger.LastDisruptionTime = stamp(s.at)
	}
}

// noteRestart keeps the first restart of a decision for the Restarting condition, and tells of it.
func (d *decision) noteRestart(doing string, s setback, cause Cause) {
	if d.restarting != "" {
		return
	}
	if cause != CauseFailure {
		doing += ", sparing its backoffLimit"
	}
	d.restarting = doing + ": " + describe(failureOf(s))
	d.Events = append(d.Events, Event{corev1.EventTypeWarning, d.reason(kubeflow.JobRestarting), d.sentence(d.restarting)})
}
