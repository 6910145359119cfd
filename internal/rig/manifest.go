package rig

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apiv1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
)

// manifest is an autoscaler's Deployment, with its account and its rights.
type manifest struct {
	account            *apiv1.ServiceAccount
	clusterRole        *rbacv1.ClusterRole
	role               *rbacv1.Role
	clusterRoleBinding *rbacv1.ClusterRoleBinding
	roleBinding        *rbacv1.RoleBinding
	deployment         *appsv1.Deployment
}

func readManifest(path string) (*manifest, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	var objects []runtime.Object
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	m := &manifest{}
	err = errors.Join(
		take(&objects, &m.account), take(&objects, &m.deployment),
		take(&objects, &m.clusterRole), take(&objects, &m.clusterRoleBinding),
		take(&objects, &m.role), take(&objects, &m.roleBinding),
	)
	for _, object := range objects {
		switch object.(type) {
		case *policyv1.PodDisruptionBudget, *apiv1.ConfigMap:
			// They serve the Deployment's pods, which the rig does not run.
		default:
			err = errors.Join(err, fmt.Errorf("the rig cannot install its further %T", object))
		}
	}
	return m, err
}

// take moves the first object of a type out of the list.
func take[T runtime.Object](objects *[]runtime.Object, into *T) error {
	for i, object := range *objects {
		if found, ok := object.(T); ok {
			*into, *objects = found, slices.Delete(*objects, i, i+1)
			return nil
		}
	}
	return fmt.Errorf("it has no %T", *into)
}

// moveTo makes this a further installation, in another namespace. The rules stay as they are.
func (m *manifest) moveTo(namespace string) {
	m.account.Namespace, m.deployment.Namespace = namespace, namespace
	m.role.Namespace, m.roleBinding.Namespace = namespace, namespace
	m.clusterRole.Name += "-" + namespace
	m.clusterRoleBinding.Name += "-" + namespace
	m.clusterRoleBinding.RoleRef.Name += "-" + namespace
	for _, subjects := range [][]rbacv1.Subject{m.clusterRoleBinding.Subjects, m.roleBinding.Subjects} {
		for i := range subjects {
			subjects[i].Namespace = namespace
		}
	}
}

// args are the container's arguments, without the name of the program.
func (m *manifest) args() []string {
	container := m.deployment.Spec.Template.Spec.Containers[0]
	return slices.Concat(container.Command[min(1, len(container.Command)):], container.Args)
}

// install creates the account and its rights, and returns a token that has them. The Deployment is only validated.
func (m *manifest) install(ctx context.Context, client kubernetes.Interface) (string, error) {
	rbac, create := client.RbacV1(), metav1.CreateOptions{}
	err := errors.Join(
		errOf(client.CoreV1().ServiceAccounts(m.account.Namespace).Create(ctx, m.account, create)),
		errOf(rbac.ClusterRoles().Create(ctx, m.clusterRole, create)),
		errOf(rbac.ClusterRoleBindings().Create(ctx, m.clusterRoleBinding, create)),
		errOf(rbac.Roles(m.role.Namespace).Create(ctx, m.role, create)),
		errOf(rbac.RoleBindings(m.roleBinding.Namespace).Create(ctx, m.roleBinding, create)),
		errOf(client.AppsV1().Deployments(m.deployment.Namespace).Create(ctx, m.deployment, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})),
	)
	if err != nil {
		return "", err
	}
	// The authorizer works from a cache, and would refuse a process that outran it.
	for _, rule := range slices.Concat(m.clusterRole.Rules, m.role.Rules) {
		if err := Await(ctx, func(ctx context.Context) error { return m.granted(ctx, client, rule) }); err != nil {
			return "", err
		}
	}
	request, err := client.CoreV1().ServiceAccounts(m.deployment.Namespace).CreateToken(ctx,
		m.deployment.Spec.Template.Spec.ServiceAccountName,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}, create)
	if err != nil {
		return "", err
	}
	return request.Status.Token, nil
}

func (m *manifest) granted(ctx context.Context, client kubernetes.Interface, rule rbacv1.PolicyRule) error {
	wanted := &authorizationv1.ResourceAttributes{
		Namespace: m.deployment.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
	}
	if len(rule.ResourceNames) > 0 {
		wanted.Name = rule.ResourceNames[0]
	}
	user := "system:serviceaccount:" + m.deployment.Namespace + ":" + m.deployment.Spec.Template.Spec.ServiceAccountName
	review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: wanted},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return fmt.Errorf("%s may not %s %s", user, wanted.Verb, wanted.Resource)
	}
	return err
}

func (m *manifest) uninstall(ctx context.Context, client kubernetes.Interface) error {
	rbac, now := client.RbacV1(), metav1.DeleteOptions{}
	return errors.Join(
		client.CoreV1().ServiceAccounts(m.account.Namespace).Delete(ctx, m.account.Name, now),
		rbac.ClusterRoles().Delete(ctx, m.clusterRole.Name, now),
		rbac.ClusterRoleBindings().Delete(ctx, m.clusterRoleBinding.Name, now),
		rbac.Roles(m.role.Namespace).Delete(ctx, m.role.Name, now),
		rbac.RoleBindings(m.roleBinding.Namespace).Delete(ctx, m.roleBinding.Name, now),
		// A killed leader leaves its lease, which would hold up the next installation.
		client.CoordinationV1().Leases(m.deployment.Namespace).DeleteCollection(ctx, now,
			metav1.ListOptions{FieldSelector: "metadata.name=" + leaseName}),
	)
}

func errOf[T runtime.Object](_ T, err error) error { return err }
