# Checks one kind of node's settings, names its image and renders its user data. It needs no provider.

terraform {
  required_version = ">= 1.9"
}

locals {
  # The directory of each image type among EKS's public SSM parameters, and the start of its releases' names.
  images = {
    AL2023_x86_64_STANDARD = "amazon-linux-2023/x86_64/standard/amazon-eks-node-al2023-x86_64-standard"
    AL2023_x86_64_NVIDIA   = "amazon-linux-2023/x86_64/nvidia/amazon-eks-node-al2023-x86_64-nvidia"
    AL2023_x86_64_NEURON   = "amazon-linux-2023/x86_64/neuron/amazon-eks-node-al2023-x86_64-neuron"
    AL2023_ARM_64_STANDARD = "amazon-linux-2023/arm64/standard/amazon-eks-node-al2023-arm64-standard"
    AL2023_ARM_64_NVIDIA   = "amazon-linux-2023/arm64/nvidia/amazon-eks-node-al2023-arm64-nvidia"
    AL2_x86_64             = "amazon-linux-2/amazon-eks-node"
    AL2_x86_64_GPU         = "amazon-linux-2-gpu/amazon-eks-gpu-node"
    AL2_ARM_64             = "amazon-linux-2-arm64/amazon-eks-arm64-node"
  }

  given_taints = merge({}, merge({ kubernetes_taints = {} }, var.as_given).kubernetes_taints)
  misspelt = setunion(
    setsubtract(keys(var.as_given), keys(var.node)),
    setsubtract(flatten([for taint in local.given_taints : keys(taint)]), ["value", "effect"]),
  )

  al2 = startswith(var.node.ami_type, "AL2_")

  release = var.node.ami_release_version == null ? null : regex(local.release_pattern, var.node.ami_release_version)
  version = local.release == null ? coalesce(var.node.kubernetes_version, var.eks.version) : local.release.version
  minor   = tonumber(split(".", local.version)[1])

  image = local.images[var.node.ami_type]
  image_parameter = format(
    "/aws/service/eks/optimized-ami/%s/%s/image_id",
    local.version,
    local.release == null ? replace(local.image, "/[^/]+$/", "recommended") : "${local.image}-${local.version}-v${local.release.date}",
  )
}

output "node" {
  description = "The settings with their defaults, and what follows from them."
  value = merge(var.node, {
    image_parameter    = local.image_parameter
    user_data          = local.user_data
    http_tokens        = var.node.metadata_http_tokens_required ? "required" : "optional"
    security_group_ids = coalesce(var.node.security_group_ids, [var.eks.security_group_id])
    tags               = merge({ Name = "${var.eks.name}-ocean" }, var.node.tags, { "kubernetes.io/cluster/${var.eks.name}" = "owned" })
  })

  precondition {
    condition     = length(local.misspelt) == 0
    error_message = "${var.label}: there is no setting named ${join(", ", local.misspelt)}. README.md lists the settings."
  }
  precondition {
    condition     = local.minor <= tonumber(split(".", var.eks.version)[1])
    error_message = "${var.label}: Kubernetes ${local.version} is newer than the control plane's ${var.eks.version}. Upgrade the cluster first."
  }
  precondition {
    condition     = coalesce(var.node.kubernetes_version, local.version) == local.version
    error_message = "${var.label}: ami_release_version is for Kubernetes ${local.version}, and kubernetes_version is another. Set only one."
  }
  precondition {
    condition     = !local.al2 || local.minor <= 32 || var.node.ami_image_id != null
    error_message = "${var.label}: EKS has no AL2 image after Kubernetes 1.32. Choose an AL2023 ami_type, or set ami_image_id."
  }
  precondition {
    condition     = !local.al2_shutdown || local.minor >= 30 || var.node.userdata_override_base64 != null
    error_message = "${var.label}: graceful shutdown on AL2 needs Kubernetes 1.30. Set shutdown_grace_period = 0."
  }
  precondition {
    condition     = local.user_data_bytes <= 16384
    error_message = "${var.label}: the user data is over EC2's limit of 16 KiB. Have a hook download the longer scripts."
  }
}
