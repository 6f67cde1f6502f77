package lifecycle

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
)

// run brings the pods of a job that should be running in line with its replicas.
func (d *decision) run() {
	d.scaleDown()
	started := d.allStarted()
	switch {
	case started:
		d.ledger.RunningAttempt = d.Status.Attempt
		if !d.Status.Is(kubeflow.JobRunning) {
			d.setCondition(kubeflow.JobRunning, true, kubeflow.JobRunning, "is running")
		}
	case d.restarting != "":
		d.setCondition(kubeflow.JobRestarting, true, kubeflow.JobRestarting, d.restarting)
	}

	var why wait
	quota := d.giveBack()
	occupied, stale := d.tendPods(&why)
	d.survey(&why)
	if _, won := d.goalTime(); !won {
		d.launch(&why, occupied, stale, quota != nil)
		d.putLauncherLast()
		d.Provide.Launching = len(d.Create) > 0 && d.Obstacle == nil && quota == nil
		d.Provide.Emptying = stale && len(occupied) == len(d.pods)
	}
	if quota != nil {
		why.consider(wait{blocked, quota})
	} else if d.Obstacle != nil && len(d.Create) > 0 {
		why.consider(wait{blocked, d.Obstacle})
	}
	d.setWaiting(why.Waiting)

	if d.ledger.RunningAttempt == 0 {
		if _, expired := d.deadline(d.policy.StartDeadlineSeconds); expired {
			message := fmt.Sprintf("it was not running by its start deadline of %d s", *d.policy.StartDeadlineSeconds)
			if why.Waiting != nil {
				message += ": " + describeWait(d.Status.Waiting)
			}
			d.fail(StartDeadlineExceeded, message)
		}
	}
}

// scaleDown retires the pods of replicas beyond their role's count, so that their end is not taken for a disruption.
func (d *decision) scaleDown() {
	for _, role := range d.roles {
		for index := role.Count(); index < len(role.replicas); index++ {
			if r := &role.replicas[index]; r.pod != nil {
				d.retire(r)
			}
		}
	}
}

// allStarted reports whether every replica that the job needs has started.
func (d *decision) allStarted() bool {
	total := 0
	for _, role := range d.roles {
		needed, started := role.Count(), 0
		switch role.Name {
		case kubeflow.Evaluator:
			continue
		case kubeflow.Worker:
			needed = d.rules.MinWorkers
		}
		for _, r := range role.wanted() {
			if r.settled() || r.pod != nil && hasStarted(r.pod, d.mainStatus(role.Role, r.pod)) {
				started++
			}
		}
		if total += started; started < needed {
			return false
		}
	}
	return total > 0
}

// giveBack retires the pods of a job that cannot run without those that a quota refuses.
// It returns the refusal for as long as the job then waits for room.
func (d *decision) giveBack() *kubeflow.Waiting {
	if d.ledger.RunningAttempt == d.Status.Attempt || d.rules.MinWorkers < len(d.role(kubeflow.Worker).wanted()) {
		return nil
	}
	refusal, fresh := d.Status.Waiting, d.Obstacle != nil && d.Obstacle.Reason == ReasonQuotaExceeded
	if fresh {
		refusal = d.Obstacle
	}
	if refusal == nil || refusal.Reason != ReasonQuotaExceeded || !fresh && d.Obstacle != nil {
		return nil
	}
	for _, role := range d.roles {
		for index := range role.wanted() {
			if r := &role.replicas[index]; r.pod != nil && !r.settled() && r.doneAt.IsZero() {
				if !fresh {
					return nil
				}
				d.retire(r)
			}
		}
	}
	return refusal
}

// seat names a replica.
type seat struct {
	role  kubeflow.RoleName
	index int
}

// tendPods removes the pods that no replica has, and lets go of those whose exit is on record.
// It returns the seats that pods on their way out still hold, and whether one is of an earlier attempt.
func (d *decision) tendPods(why *wait) (occupied map[seat]*corev1.Pod, stale bool) {
	occupied = map[seat]*corev1.Pod{}
	recorded := map[seat]bool{}
	for name, counts := range d.Job.Status.Roles {
		for index := range EachIndex(counts.SucceededIndexes) {
			recorded[seat{name, index}] = true
		}
	}
	for _, pod := range d.pods {
		role, at := d.role(pod.replica.Role), seat{pod.replica.Role, pod.replica.Index}
		if role == nil || at.index >= len(role.replicas) || role.replicas[at.index].pod != pod.Pod {
			d.remove(pod.Pod)
			occupied[at] = pod.Pod
			stale = stale || pod.replica.Attempt != d.Status.Attempt
			if d.isStuck(pod.Pod) {
				why.consider(d.leaving(pod.Pod))
			}
			continue
		}
		switch r := &role.replicas[at.index]; {
		case r.abandoned || recorded[at]:
			d.letGo(pod.Pod)
			d.stop(pod.Pod)
		case !r.succeeded && (!IsHeld(pod.Pod) || isOrphan(pod.Pod)) && pod.DeletionTimestamp == nil:
			d.Track = append(d.Track, pod.Pod)
		}
	}
	return occupied, stale
}

// launch plans a pod for each replica that lacks one and may now have it.
func (d *decision) launch(why *wait, occupied map[seat]*corev1.Pod, stale, needsRoom bool) {
	jobBacksOff := d.ledger.RestartTime != nil && !d.reached(d.ledger.RestartTime.Time)
	held := stale || needsRoom && len(occupied) > 0
	if held {
		for _, pod := range occupied {
			why.consider(d.leaving(pod))
		}
	}
	// A job that starts beside the pods of an earlier one of its name could take them for its peers.
	for _, pod := range d.strangers {
		at := seat{pod.replica.Role, pod.replica.Index}
		if wanted := d.role(at.role).wanted(); at.index < len(wanted) && !wanted[at.index].settled() {
			occupied[at], held = pod.Pod, held || d.ledger.RunningAttempt != d.Status.Attempt
		}
	}
	if needsRoom {
		d.Demand = map[kubeflow.RoleName]int{}
	}
	for _, role := range d.roles {
		for index, r := range role.wanted() {
			if r.settled() || r.pod != nil {
				continue
			}
			if needsRoom {
				d.Demand[role.Name]++
			}
			if old := occupied[seat{role.Name, index}]; old != nil {
				why.consider(d.leaving(old))
				continue
			}
			switch restartTime := time.Unix(r.restartTime, 0); {
			case held:
			case jobBacksOff:
				why.consider(backingOff("", d.ledger.RestartTime.Time))
			case r.restartTime != 0 && !d.reached(restartTime):
				why.consider(backingOff(d.Job.PodName(role.Name, index), restartTime))
			case role.Name == kubeflow.Launcher && framework.LauncherWaits(d.spec) && !d.workersAreReady():
				why.consider(waitFor(trivial, d.Job.PodName(role.Name, index), "WorkersNotReady", "the launcher starts when every worker is ready"))
			default:
				d.Create = append(d.Create, framework.Replica{Role: role.Name, Index: index, Attempt: d.Status.Attempt, Serial: r.serial})
			}
		}
	}
	if len(d.Create) > 0 {
		why.consider(waitFor(routine, d.Job.PodName(d.Create[0].Role, d.Create[0].Index), "Creating", "the pod is being created"))
	}
}

// survey counts the replicas that have pods, and finds the best reason that one of them gives for waiting.
func (d *decision) survey(why *wait) {
	d.Provide = &framework.Progress{}
	for _, role := range d.roles {
		for index, r := range role.wanted() {
			if r.pod == nil || r.settled() {
				continue
			}
			running := r.pod.Status.Phase == corev1.PodRunning
			if running {
				role.active++
			}
			if isReady(r.pod) {
				role.ready++
			} else if r.doneAt.IsZero() {
				d.examine(why, r.pod, d.mainStatus(role.Role, r.pod))
			}
			if role.Name == kubeflow.Worker && r.pod.DeletionTimestamp == nil {
				d.Provide.Workers = append(d.Provide.Workers, index)
				if running {
					d.Provide.RunningWorkers = append(d.Provide.RunningWorkers, index)
				}
			}
		}
	}
}
