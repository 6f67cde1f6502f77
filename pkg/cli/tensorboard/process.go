// Package tensorboard runs TensorBoard beside a job: as a Deployment, or as a process.
package tensorboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	usualPort    = 6006
	loopback     = "127.0.0.1"
	pollInterval = 200 * time.Millisecond
)

// freeAddress checks that a loopback port is free. Port 0 means the usual one, or else any.
func freeAddress(port int) (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(cmp.Or(port, usualPort))))
	if err != nil && port == 0 {
		listener, err = net.Listen("tcp", loopback+":0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port", err)
	}
	return listener.Addr().(*net.TCPAddr), listener.Close()
}

// RunProcess runs TensorBoard on this machine until the context ends, and calls ready once it listens.
func RunProcess(ctx context.Context, logDir string, port int, ready func(address string)) error {
	address, err := freeAddress(port)
	if err != nil {
		return err
	}
	var output bytes.Buffer
	process := exec.CommandContext(ctx, "tensorboard", "--logdir="+logDir, "--host="+loopback, "--port="+strconv.Itoa(address.Port))
	process.Stdout, process.Stderr = &output, &output
	// On SIGTERM it stops the data server that it has started.
	process.Cancel, process.WaitDelay = func() error { return process.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if err := process.Start(); errors.Is(err, exec.ErrNotFound) {
		return errors.New("tensorboard is not on the PATH; activate the environment that has it, or: pip install tensorboard")
	} else if err != nil {
		return err
	}
	exited := make(chan error)
	go func() { exited <- process.Wait() }()
	for poll := time.Tick(pollInterval); ; {
		select {
		case <-exited:
			return fmt.Errorf("tensorboard ended with %s:\n%s", process.ProcessState, strings.TrimSpace(output.String()))
		case <-poll:
			if connection, err := net.DialTCP("tcp", nil, address); err == nil {
				_ = connection.Close()
				ready(address.String())
				poll = nil
			}
		}
	}
}
