package framework

import (
	"strings"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

var xgBoost = framework{rules: leaderDecides, env: xgBoostEnv, everyContainer: true, peers: xgBoostWorkers}

func xgBoostEnv(b *Blueprint, replica Replica) []variable {
	master, worker := b.host(kubeflow.Master, 0), replica.Index
	if replica.Role == kubeflow.Master {
		// The tracker binds to this name, possibly before DNS has heard of the pod.
		master, worker = b.ownHost(kubeflow.Master, 0), 0
	}
	variables := []variable{
		unbufferedPython,
		text("MASTER_ADDR", master), text("MASTER_PORT", b.port(kubeflow.Master, 0)),
		number("WORLD_SIZE", b.spec.TotalReplicas()), number("RANK", rank(b.spec, replica)),
	}
	if b.spec.Role(kubeflow.Worker).Count() == 0 {
		return variables
	}
	return append(variables, text("WORKER_PORT", b.port(kubeflow.Worker, worker)), b.peersVariable("WORKER_ADDRS"))
}

func xgBoostWorkers(b *Blueprint) string {
	hosts := make([]string, b.spec.Role(kubeflow.Worker).Count())
	for index := range hosts {
		hosts[index] = b.host(kubeflow.Worker, index)
	}
	return strings.Join(hosts, ",")
}
