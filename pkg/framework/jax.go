package framework

import "github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"

var jax = framework{rules: leaderDecides, env: jaxEnv, everyContainer: true}

func jaxEnv(b *Blueprint, replica Replica) []variable {
	return []variable{
		unbufferedPython,
		text("COORDINATOR_ADDRESS", b.host(kubeflow.Worker, 0)), text("COORDINATOR_PORT", b.port(kubeflow.Worker, 0)),
		number("NUM_PROCESSES", b.spec.TotalReplicas()), number("PROCESS_ID", replica.Index),
	}
}
