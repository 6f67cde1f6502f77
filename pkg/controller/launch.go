package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
	"github.com/training-apiserver/training-apiserver/pkg/framework"
	"github.com/training-apiserver/training-apiserver/pkg/lifecycle"
	"github.com/training-apiserver/training-apiserver/pkg/runner"
)

// A refused request is tried again after firstRetry, then twice as long each time.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second
	// lastQuotaRetry is for a job that gives its pods back although the quota seemed to have room.
	lastQuotaRetry = 5 * time.Minute
)

// provide sees to the job's other objects. It returns the blueprint of the pods, or nil if there must be none yet.
func (p *pass) provide(ctx context.Context) (*framework.Blueprint, error) {
	if p.plan.Provide == nil {
		p.unprovided, p.refused = nil, nil
		if p.cluster == nil || p.plan.Withdraw == nil {
			return nil, nil
		}
		return nil, p.cluster.Withdraw(ctx, p.job, p.plan.Withdraw.Extras, p.plan.Withdraw.Services)
	}
	var blueprint *framework.Blueprint
	site, err := p.runner.Site(ctx, p.job, *p.plan.Provide)
	if err == nil {
		blueprint = framework.New(p.job, site)
		err = p.runner.Provide(ctx, p.job, blueprint.Objects(*p.plan.Provide))
	}
	if err == nil {
		if p.unprovided != nil {
			p.unprovided, p.retryAt = nil, time.Time{}
		}
		return blueprint, nil
	}
	obstacle := asObstacle(err)
	if obstacle == nil {
		return nil, err
	}
	// The runner tells us when a gang is admitted.
	if obstacle.Reason != runner.GangPending {
		if !p.start.Before(p.retryAt) {
			p.backOff(obstacle, p.unprovided, lastRetry)
		}
		p.wakeAt(p.retryAt)
	}
	if p.unprovided == nil || p.unprovided.Reason != obstacle.Reason {
		p.unprovided = obstacle
	}
	return nil, nil
}

func (p *pass) createPods(ctx context.Context, blueprint *framework.Blueprint) error {
	create := p.plan.Create
	if len(create) == 0 {
		p.noteLaunched()
		return nil
	}
	if blueprint == nil {
		return nil
	}
	if p.start.Before(p.retryAt) {
		p.wakeAt(p.retryAt)
		return nil
	}
	if room, err := p.hasRoom(ctx, blueprint); !room {
		return err
	}
	if p.launched != create[0].Attempt && create[0].Serial == 0 {
		p.launchStart = cmp.Or(p.launchStart, p.start)
	}
	previous := p.refused
	p.refused = nil
	err := p.createAll(ctx, blueprint)
	obstacle := asObstacle(err)
	if obstacle == nil && err != nil {
		return err
	}
	if obstacle != nil {
		limit := lastRetry
		if p.plan.Demand != nil {
			limit = lastQuotaRetry
		}
		p.backOff(obstacle, previous, limit)
	}
	p.refused = obstacle
	p.again()
	return nil
}

// createAll sends one pod ahead, so that a job whose pods are all refused costs one request.
func (p *pass) createAll(ctx context.Context, blueprint *framework.Blueprint) error {
	create := func(i int) error {
		replica := p.plan.Create[i]
		err := p.runner.Create(ctx, blueprint.Pod(replica))
		if err == nil {
			p.note(&p.created, p.job.PodName(replica.Role, replica.Index))
		}
		return err
	}
	if err := create(0); err != nil {
		return err
	}
	return p.inParallel(len(p.plan.Create)-1, func(error) bool { return true }, func(i int) error { return create(i + 1) })
}

// hasRoom asks the quota, for a job that has given its pods back.
func (p *pass) hasRoom(ctx context.Context, blueprint *framework.Blueprint) (bool, error) {
	if p.plan.Demand == nil || p.cluster == nil {
		return true, nil
	}
	var demand []runner.Demand
	for _, role := range p.job.Spec.Roles {
		if count := p.plan.Demand[role.Name]; count > 0 {
			demand = append(demand, runner.Demand{Pod: blueprint.Pod(framework.Replica{Role: role.Name, Attempt: p.plan.Status.Attempt}), Count: count})
		}
	}
	return p.cluster.HasRoom(ctx, p.job, demand)
}

// backOff puts off the next try, and tells of an obstacle that is new.
func (p *pass) backOff(obstacle, previous *kubeflow.Waiting, limit time.Duration) {
	p.retryAt = p.clock.Now().Add(min(limit, firstRetry<<min(p.refusals, 16)))
	p.refusals++
	if previous == nil || previous.Reason != obstacle.Reason {
		reason := obstacle.Reason
		if obstacle.Pod != "" {
			reason = "FailedCreatePod"
		}
		p.tell(corev1.EventTypeWarning, reason, obstacle.Message)
	}
}

// noteLaunched sums up a run of creates that has ended.
func (p *pass) noteLaunched() {
	p.tellOf(&p.created, "SuccessfulCreatePod", "Created")
	if waiting := p.plan.Status.Waiting; p.unprovided != nil || waiting != nil && waiting.Reason == lifecycle.ReasonQuotaExceeded {
		return
	}
	p.refused, p.refusals, p.retryAt = nil, 0, time.Time{}
	if !p.launchStart.IsZero() {
		p.metrics.launch.WithLabelValues(string(p.job.Spec.Framework)).Observe(p.start.Sub(p.launchStart).Seconds())
		p.launchStart, p.launched = time.Time{}, p.plan.Status.Attempt
	}
}

func asObstacle(err error) *kubeflow.Waiting {
	obstacle, _ := errors.AsType[*runner.Obstacle](err)
	return (*kubeflow.Waiting)(obstacle)
}
