package framework

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/training-apiserver/training-apiserver/pkg/apis/kubeflow"
)

var paddle = framework{rules: leaderDecides, env: paddleEnv, everyContainer: true, finishPod: unmarkCollectiveLeader}

func paddleEnv(b *Blueprint, replica Replica) []variable {
	variables := []variable{unbufferedPython, text("PADDLE_JOB_ID", b.job.Name), number("PADDLE_NNODES", b.spec.TotalReplicas())}
	if coordinator := leader(b.spec); replica.Role == coordinator && replica.Index == 0 {
		// Paddle takes the coordinator's part only if it finds its own IP here.
		podIP := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}
		variables = append(variables,
			variable{EnvVar: corev1.EnvVar{Name: "POD_IP_DUMMY", ValueFrom: podIP}},
			text("PADDLE_MASTER", "$(POD_IP_DUMMY):"+b.port(coordinator, 0)))
	} else {
		variables = append(variables, text("PADDLE_MASTER", b.address(coordinator, 0)))
	}
	switch {
	case replica.Role == kubeflow.Master:
		return append(variables, number("PADDLE_SERVER_NUM", 1))
	case b.spec.HasLeader():
		return append(variables, number("PADDLE_TRAINER_NUM", 1))
	}
	return variables
}

// unmarkCollectiveLeader keeps to v1, where a collective job has no pod labelled master.
func unmarkCollectiveLeader(b *Blueprint, replica Replica, pod *corev1.Pod) {
	if !b.spec.HasLeader() && replica.Index == 0 {
		delete(pod.Labels, kubeflow.JobRoleLabel)
	}
}
