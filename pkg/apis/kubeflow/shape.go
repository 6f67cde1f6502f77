package kubeflow

// PodShape holds, by v2 path under spec, each part of the spec that the job's pods are made
// from. Pods made from two shapes cannot work together, so it is fixed while they run.
// A digest of its JSON is stored in status: changing a key would restart running jobs.
func (s *JobSpec) PodShape() map[string]any {
	shape := map[string]any{
		"servicePerReplica":   s.ServicePerReplica,
		"enableDynamicWorker": s.EnableDynamicWorker,
		"nprocPerNode":        s.NprocPerNode,
		"slotsPerWorker":      s.SlotsPerWorker,
		"runLauncherAsWorker": s.RunLauncherAsWorker,
		"mpiImplementation":   s.MPIImplementation,
		"launchMethod":        s.LaunchMethod,
		"sshAuthMountPath":    s.SSHAuthMountPath,
		"execContainer":       s.ExecContainer,
	}
	if s.ElasticPolicy != nil {
		rendezvous := *s.ElasticPolicy
		// These only steer the autoscaler.
		rendezvous.MinReplicas, rendezvous.MaxReplicas, rendezvous.Metrics = nil, nil, nil
		shape["elasticPolicy"] = &rendezvous
	}
	for i := range s.Roles {
		role := &s.Roles[i]
		name := string(role.Name)
		shape[name+".template"], shape[name+".restartPolicy"] = &role.Template, role.RestartPolicy
		if role.Name != Worker || !s.Elastic() {
			shape[name+".replicas"] = role.Replicas
		}
	}
	return shape
}
