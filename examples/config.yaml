# For --plimsoll-config. Each setting stands for a tag, and wins over that tag on the group.
# Where several entries match a group, later ones win. docs/reference/config.md lists every key.
groups:
  - name: "*"
    options:
      scaleDownUnneededTime: 5m

  - name: "gpu-*"
    labels:
      k8s.amazonaws.com/accelerator: nvidia-l4
    taints:
      nvidia.com/gpu: "true:NoSchedule"
    resources:
      nvidia.com/gpu: 4 # one card, time-sliced
    options:
      scaleDownUnneededTime: 20m
      scaleDownGPUUtilizationThreshold: 0.25
    discount: 15%

  - name: databases
    csiDriver: ebs.csi.aws.com
    podENIs: true
    pricePerHour: 0.085
