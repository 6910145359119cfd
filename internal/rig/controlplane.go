package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// controllers are those that bear on scaling. The others cost CPU, or write outside the rig's directory.
var controllers = []string{
	"daemonset-controller", "deployment-controller", "disruption-controller", "garbage-collector-controller",
	"job-controller", "namespace-controller", "node-lifecycle-controller", "pod-garbage-collector-controller",
	"replicaset-controller", "serviceaccount-controller", "statefulset-controller", "taint-eviction-controller",
}

// ControlPlane is a running etcd, kube-apiserver, kube-scheduler and kube-controller-manager.
type ControlPlane struct {
	// Config and Client have every right.
	Config *rest.Config
	Client kubernetes.Interface

	dir       string
	processes []*Process
}

// StartControlPlane starts a control plane that keeps its files in dir. The first call on a machine compiles the
// four programs, which takes minutes; the go command caches them.
func StartControlPlane(ctx context.Context, dir string) (*ControlPlane, error) {
	c := &ControlPlane{dir: dir}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the control plane: %w\n%s", err, c.Logs())
	}
	return c, nil
}

// Stop ends every component.
func (c *ControlPlane) Stop() {
	for _, p := range c.processes {
		p.Kill()
	}
}

// Kubeconfig is the path of a file with every right.
func (c *ControlPlane) Kubeconfig() string { return filepath.Join(c.dir, "admin.kubeconfig") }

// Logs returns the end of each component's log.
func (c *ControlPlane) Logs() string {
	var tails []string
	for _, p := range c.processes {
		tails = append(tails, p.Tail(15))
	}
	return strings.Join(tails, "\n")
}

func (c *ControlPlane) start(ctx context.Context) error {
	etcd, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, etcd); err != nil {
		return err
	}
	kubeconfig := c.Kubeconfig()
	if err := c.writeKubeconfig(kubeconfig, c.Config.BearerToken); err != nil {
		return err
	}
	// Port 0 turns their own servers off.
	shared := []string{"--kubeconfig=" + kubeconfig, "--bind-address=" + loopback, "--secure-port=0", "--leader-elect=false"}
	if err := c.run(ctx, "kube-scheduler", "k8s.io/kubernetes/cmd/kube-scheduler", shared...); err != nil {
		return err
	}
	err = c.run(ctx, "kube-controller-manager", "k8s.io/kubernetes/cmd/kube-controller-manager", append(shared,
		"--controllers="+strings.Join(controllers, ","),
		// A starved test must not look like a dead node.
		"--node-monitor-grace-period="+Patience.String(),
	)...)
	if err != nil {
		return err
	}
	// No pod is admitted until the controller manager has made this account.
	return Await(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}, c.processes...)
}

func (c *ControlPlane) startEtcd(ctx context.Context) (string, error) {
	address, err := FreeAddress()
	if err != nil {
		return "", err
	}
	// A lone member never dials its peer address, so any port will do.
	clients, peers := "http://"+address, "http://"+net.JoinHostPort(loopback, "0")
	err = c.run(ctx, "etcd", "go.etcd.io/etcd/server/v3",
		"--name=rig", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+clients, "--advertise-client-urls="+clients,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=rig="+peers,
	)
	if err != nil {
		return "", err
	}
	return clients, Await(ctx, func(ctx context.Context) error {
		_, err := Get(ctx, clients+"/health")
		return err
	}, c.processes...)
}

func (c *ControlPlane) startAPIServer(ctx context.Context, etcd string) error {
	address, err := FreeAddress()
	if err != nil {
		return err
	}
	c.Config = &rest.Config{Host: "https://" + address, BearerToken: rand.Text(), QPS: -1}
	if err := c.writeSecrets(); err != nil {
		return fmt.Errorf("making the API server's keys: %w", err)
	}
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return fmt.Errorf("making a client: %w", err)
	}
	err = c.run(ctx, "kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver",
		"--etcd-servers="+etcd,
		"--bind-address="+loopback, "--secure-port="+strings.TrimPrefix(address, loopback+":"),
		// Left alone, it advertises the address of the default route. Endpoints refuse loopback, so it keeps none.
		"--advertise-address="+loopback, "--external-hostname="+loopback, "--endpoint-reconciler-type=none",
		// The range only numbers Services. Nothing dials it.
		"--service-cluster-ip-range=192.0.2.0/24",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer="+c.Config.Host,
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
	)
	if err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}, c.processes...)
}

// writeSecrets writes the API server's keys and the administrator's token, and makes Config trust the server.
func (c *ControlPlane) writeSecrets() error {
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Config.CAData = serverCert
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(c.dir, name), content, 0o600)
	}
	return errors.Join(
		write("server.crt", serverCert),
		write("server.key", serverKey),
		write("accounts.key", accountsKey),
		write("tokens.csv", []byte(c.Config.BearerToken+",admin,admin,system:masters\n")),
	)
}

func (c *ControlPlane) writeKubeconfig(file, token string) error {
	const name = "rig"
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, file)
	if err != nil {
		return fmt.Errorf("writing a kubeconfig: %w", err)
	}
	return nil
}

// run starts one of the module's Go tools from the build cache.
func (c *ControlPlane) run(ctx context.Context, name, tool string, args ...string) error {
	binary, err := Go(ctx, "tool", "-n", tool)
	if err != nil {
		return err
	}
	// Their heaps are small, so at the default much of their CPU would go to collecting.
	p, err := StartProcess(ProcessOptions{Name: name, Path: binary, Args: args, Dir: c.dir, Env: []string{"GOGC=300"}})
	if err != nil {
		return err
	}
	c.processes = append(c.processes, p)
	return nil
}
