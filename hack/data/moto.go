package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// readMoto starts moto and reads its catalogue, with a client that knows nothing of the environment.
func readMoto(ctx context.Context) (data, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return data{}, fmt.Errorf("finding a free port: %w", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	if err := listener.Close(); err != nil {
		return data{}, fmt.Errorf("finding a free port: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	server := exec.CommandContext(ctx, cmp.Or(os.Getenv("MOTO_SERVER"), "moto_server"), "-H", "127.0.0.1", "-p", strconv.Itoa(address.Port))
	if err := server.Start(); err != nil {
		return data{}, fmt.Errorf("starting moto (install moto[server], or set MOTO_SERVER to its moto_server): %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // it ends by being killed
		close(exited)
	}()
	defer func() { cancel(); <-exited }()

	for {
		if conn, err := net.DialTCP("tcp", nil, address); err == nil {
			_ = conn.Close()
			break
		}
		select {
		case <-exited:
			return data{}, fmt.Errorf("moto ended before it served: %s", server.ProcessState)
		case <-time.After(200 * time.Millisecond):
		}
	}
	d := data{machineSource: "DescribeInstanceTypes of moto"}
	err = d.addMachines(ctx, ec2.New(ec2.Options{
		Region: "us-east-1", BaseEndpoint: aws.String("http://" + address.String()),
		Credentials: credentials.NewStaticCredentialsProvider("moto", "moto", ""),
	}))
	return d, err
}
