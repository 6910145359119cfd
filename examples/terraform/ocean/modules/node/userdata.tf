# No setting is ever pasted into a script. Commands are lists of words, which cloud-init quotes; documents come
# from yamlencode; and each hook is a file of its own, in base64.

locals {
  labels = join(",", [for key, value in var.node.kubernetes_labels : "${key}=${value}"])
  taints = join(",", [for key, taint in var.node.kubernetes_taints : "${key}=${taint.value}:${taint.effect}"])

  # The kubelet has no flags for these, so on AL2 they go into a drop-in.
  shutdown = {
    shutdownGracePeriod             = "${var.node.shutdown_grace_period}s"
    shutdownGracePeriodCriticalPods = "${min(var.node.shutdown_grace_period_critical_pods, var.node.shutdown_grace_period)}s"
  }
  al2_shutdown = local.al2 && var.node.shutdown_grace_period > 0
  drop_ins     = "/etc/kubernetes/kubelet/config.json.d"

  kubelet_flags = concat(
    local.labels == "" ? [] : ["--node-labels=${local.labels}"],
    local.taints == "" ? [] : ["--register-with-taints=${local.taints}"],
    local.al2_shutdown ? ["--config-dir=${local.drop_ins}"] : [],
    var.node.kubelet_additional_options,
  )

  node_config = {
    apiVersion = "node.eks.aws/v1alpha1"
    kind       = "NodeConfig"
    spec = {
      cluster = {
        name                 = var.eks.name
        apiServerEndpoint    = var.eks.endpoint
        certificateAuthority = var.eks.certificate_authority
        cidr                 = var.eks.service_cidr
      }
      kubelet = { config = local.shutdown, flags = local.kubelet_flags }
    }
  }

  ip_family = strcontains(var.eks.service_cidr, ":") ? "ipv6" : "ipv4"
  bootstrap = concat(
    [
      "/etc/eks/bootstrap.sh", var.eks.name,
      "--apiserver-endpoint", var.eks.endpoint,
      "--b64-cluster-ca", var.eks.certificate_authority,
      "--ip-family", local.ip_family,
      "--service-${local.ip_family}-cidr", var.eks.service_cidr,
      "--kubelet-extra-args", join(" ", local.kubelet_flags),
    ],
    var.node.bootstrap_additional_options,
  )

  before = "/etc/eks/hooks/before-joining"
  after  = "/etc/eks/hooks/after-joining"
  # A byte order mark, a blank first line or Windows line ends would each keep a script from starting.
  hook_texts = {
    for path, text in {
      (local.before) = var.node.before_cluster_joining_userdata
      (local.after)  = var.node.after_cluster_joining_userdata
    } : path => replace(replace(text, "/^\\x{FEFF}?\\s*/", ""), "\r\n", "\n")
  }
  hooks = { for path, text in local.hook_texts : path => startswith(text, "#!") ? text : "#!/bin/bash\n${text}" if text != "" }

  al2_files = {
    "${local.drop_ins}/50-shutdown.conf" = jsonencode(merge(
      { apiVersion = "kubelet.config.k8s.io/v1beta1", kind = "KubeletConfiguration" }, local.shutdown,
    ))
    # AL2's systemd is too old for the kubelet to raise this limit itself.
    "/etc/systemd/logind.conf.d/50-kubelet.conf" = "[Login]\nInhibitDelayMaxSec=${var.node.shutdown_grace_period}\n"
  }

  files = concat(
    [for path, text in local.hooks : { path = path, permissions = "0700", encoding = "b64", content = base64encode(text) }],
    [for path, text in local.al2_files : { path = path, permissions = "0644", content = text } if local.al2_shutdown],
  )

  # nodeadm starts the kubelet only when cloud-init has finished, so on AL2023 the last hook has to wait in systemd.
  run_after = local.al2 ? [] : ["systemd-run", "--no-block", "--unit=after-joining", "--property=After=nodeadm-run.service"]
  commands = concat(
    local.hook_texts[local.before] == "" ? [] : [[local.before]],
    local.al2_shutdown ? [["systemctl", "restart", "systemd-logind"]] : [],
    local.al2 ? [local.bootstrap] : [],
    local.hook_texts[local.after] == "" ? [] : [concat(local.run_after, [local.after])],
  )

  cloud_config = { for key, list in { write_files = local.files, runcmd = local.commands } : key => list if length(list) > 0 }
  parts = concat(
    local.al2 ? [] : ["Content-Type: application/node.eks.aws\n\n${yamlencode(local.node_config)}"],
    length(local.cloud_config) == 0 ? [] : ["Content-Type: text/cloud-config\n\n#cloud-config\n${yamlencode(local.cloud_config)}"],
  )
  rendered = join("\n", concat(
    ["MIME-Version: 1.0", "Content-Type: multipart/mixed; boundary=\"PART\"", ""],
    formatlist("--PART\n%s", local.parts),
    ["--PART--", ""],
  ))

  user_data       = var.node.userdata_override_base64 == null ? base64encode(local.rendered) : replace(var.node.userdata_override_base64, "/\\s/", "")
  user_data_bytes = floor(length(trim(local.user_data, "=")) * 3 / 4)
}
