//go:build node

package node

import "testing"

func TestPyTorchDDP(t *testing.T) {
	train(t, withScripts(t, "pytorch"), example(t, "pytorch/job.yaml"))
}

func TestMPI(t *testing.T) {
	const sshd = `(?s)command: \[/usr/sbin/sshd.*?periodSeconds: \d+`
	for name, edits := range map[string][]string{
		"ssh":         nil,
		"ssh as root": {`sshAuthMountPath: .*`, "", `runAsUser: \d+`, "runAsUser: 0", `, -f, \S+sshd_config`, ""},
		"exec":        {`sshAuthMountPath: .*`, "launchMethod: Exec", sshd, ""},
	} {
		t.Run(name, func(t *testing.T) {
			train(t, withScripts(t, "mpi"), example(t, "mpi/job.yaml", edits...))
		})
	}
}
