module k8s.io/autoscaler/cluster-autoscaler/apis

go 1.26.0
