locals {
  release_pattern = "^(?P<version>1\\.[0-9]+)\\.[0-9]+-(?P<date>[0-9]{8})$"

  name_pattern  = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
  dns_pattern   = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
  key_pattern   = "^(${local.dns_pattern}(\\.${local.dns_pattern})*/)?${local.name_pattern}$"
  long_prefix   = "^[^/]{254,}/"
  value_pattern = "^(${local.name_pattern})?$"

  # A kubelet that is given another label of Kubernetes' own domains does not start.
  kubernetes_domains = "^([^/]+\\.)?(kubernetes|k8s)\\.io/"
  kubelet_domains    = "^([^/]+\\.)?(node|kubelet)\\.kubernetes\\.io/"
  # Ocean refuses these too.
  ocean_labels = ["spotinst.io/node-lifecycle", "node.kubernetes.io/instance-type"]

  arm_types = "^(a1|[a-z]+[0-9]+g[-a-z]*|[a-z0-9]+-gb[0-9]+)\\."
}

variable "label" {
  description = "What error messages call these settings."
  type        = string
  default     = "node"
}

variable "eks" {
  description = "What nodes need to know of the EKS cluster."
  type = object({
    name                  = string
    version               = string
    endpoint              = string
    certificate_authority = string
    service_cidr          = string
    security_group_id     = string
  })
}

variable "as_given" {
  description = "The same as node, but with the unknown attributes that its type drops."
  type        = any
  default     = {}
}

variable "node" {
  description = "The settings of one kind of node."
  type = object({
    min_size             = optional(number, 0)
    max_size             = optional(number)
    instance_types       = optional(list(string))
    preferred_spot_types = optional(list(string))
    preferred_od_types   = optional(list(string))
    restrict_scale_down  = optional(bool, false)
    should_roll          = optional(bool)

    spot_percentage            = optional(number, 100)
    draining_timeout           = optional(number, 300)
    utilize_reserved_instances = optional(bool, true)
    utilize_commitments        = optional(bool, false)

    subnet_ids                           = optional(list(string), [])
    security_group_ids                   = optional(list(string))
    associate_public_ip_address          = optional(bool, false)
    instance_profile                     = optional(string)
    metadata_http_tokens_required        = optional(bool, true)
    metadata_http_put_response_hop_limit = optional(number, 2)
    disk_size                            = optional(number, 20)
    tags                                 = optional(map(string), {})

    ami_type            = optional(string, "AL2023_x86_64_STANDARD")
    ami_release_version = optional(string)
    ami_image_id        = optional(string)
    kubernetes_version  = optional(string)

    kubernetes_labels                   = optional(map(string), {})
    kubernetes_taints                   = optional(map(object({ value = optional(string, ""), effect = string })), {})
    kubelet_additional_options          = optional(list(string), [])
    bootstrap_additional_options        = optional(list(string), [])
    shutdown_grace_period               = optional(number, 60)
    shutdown_grace_period_critical_pods = optional(number, 20)
    before_cluster_joining_userdata     = optional(string, "")
    after_cluster_joining_userdata      = optional(string, "")
    userdata_override_base64            = optional(string)
  })

  validation {
    condition = alltrue([
      for n in [var.node.min_size, coalesce(var.node.max_size, var.node.min_size)] : n >= max(0, var.node.min_size) && floor(n) == n
    ])
    error_message = "${var.label}: min_size and max_size must be whole numbers, with 0 <= min_size <= max_size."
  }
  validation {
    condition     = alltrue([for type in coalesce(var.node.instance_types, []) : can(regex("^[a-z][-a-z0-9]*\\.[-a-z0-9]+$", type))])
    error_message = "${var.label}: instance_types takes names such as m6i.large."
  }
  validation {
    # A custom image may be of either architecture.
    condition = var.node.ami_image_id != null || alltrue([
      for type in coalesce(var.node.instance_types, []) : can(regex(local.arm_types, type)) == strcontains(var.node.ami_type, "ARM")
    ])
    error_message = "${var.label}: some instance_types cannot boot ${var.node.ami_type}. Give each architecture a launch spec with its own ami_type."
  }
  validation {
    condition = length(setsubtract(
      concat(coalesce(var.node.preferred_spot_types, []), coalesce(var.node.preferred_od_types, [])), coalesce(var.node.instance_types, []),
    )) == 0
    error_message = "${var.label}: preferred_spot_types and preferred_od_types must be among instance_types."
  }
  validation {
    condition     = contains(range(101), var.node.spot_percentage)
    error_message = "${var.label}: spot_percentage must be a whole number from 0 to 100."
  }
  validation {
    condition     = var.node.draining_timeout >= 300 && floor(var.node.draining_timeout) == var.node.draining_timeout
    error_message = "${var.label}: draining_timeout must be a whole number of seconds, 300 or more."
  }

  validation {
    condition     = length(var.node.subnet_ids) > 0 && alltrue([for id in var.node.subnet_ids : can(regex("^subnet-[0-9a-f]+$", id))])
    error_message = "${var.label}: subnet_ids needs at least one ID, such as subnet-0a1b2c3d."
  }
  validation {
    condition = var.node.security_group_ids == null ? true : (
      length(var.node.security_group_ids) > 0 && alltrue([for id in var.node.security_group_ids : can(regex("^sg-[0-9a-f]+$", id))])
    )
    error_message = "${var.label}: security_group_ids needs at least one ID, such as sg-0a1b2c3d. Leave it out for the EKS cluster's own group."
  }
  validation {
    condition     = var.node.instance_profile == null || can(regex("^(arn:[a-z-]+:iam::[0-9]+:instance-profile/.+|[\\w+=,.@-]+)$", var.node.instance_profile))
    error_message = "${var.label}: instance_profile must be the name or ARN of an instance profile, not of a role."
  }
  validation {
    condition     = contains(range(1, 65), var.node.metadata_http_put_response_hop_limit)
    error_message = "${var.label}: metadata_http_put_response_hop_limit must be a whole number from 1 to 64."
  }
  validation {
    condition     = var.node.disk_size >= 20 && floor(var.node.disk_size) == var.node.disk_size
    error_message = "${var.label}: disk_size must be a whole number of GiB, 20 or more."
  }
  validation {
    condition = alltrue([
      for key, value in var.node.tags : can(regex("^.{1,128}$", key)) && can(regex("^.{0,256}$", value)) && !can(regex("^(?i)(aws|spotinst):", key))
    ])
    error_message = "${var.label}: a tag's key takes 1 to 128 characters and its value up to 256. Keys that start with aws: or spotinst: make launches fail."
  }

  validation {
    condition     = contains(keys(local.images), var.node.ami_type)
    error_message = "${var.label}: ami_type must be one of ${join(", ", keys(local.images))}."
  }
  validation {
    condition     = var.node.ami_release_version == null || can(regex(local.release_pattern, var.node.ami_release_version))
    error_message = "${var.label}: ami_release_version must look like 1.32.3-20250505."
  }
  validation {
    condition     = var.node.ami_image_id == null || can(regex("^ami-[0-9a-f]+$", var.node.ami_image_id))
    error_message = "${var.label}: ami_image_id must look like ami-0a1b2c3d."
  }
  validation {
    # Two digits, as the number 1.30 becomes the text "1.3".
    condition     = var.node.kubernetes_version == null || can(regex("^1\\.[0-9]{2}$", var.node.kubernetes_version))
    error_message = "${var.label}: kubernetes_version must look like \"1.30\", in quotes."
  }

  validation {
    condition = alltrue([
      for key in concat(keys(var.node.kubernetes_labels), keys(var.node.kubernetes_taints)) :
      can(regex(local.key_pattern, key)) && !can(regex(local.long_prefix, key))
    ])
    error_message = "${var.label}: the key of a label or taint is an optional DNS name and \"/\", then up to 63 letters, digits, \"-\", \"_\" or \".\", with a letter or digit at each end."
  }
  validation {
    condition = alltrue([
      for value in concat(values(var.node.kubernetes_labels), values(var.node.kubernetes_taints)[*].value) : can(regex(local.value_pattern, value))
    ])
    error_message = "${var.label}: the value of a label or taint is empty, or up to 63 letters, digits, \"-\", \"_\" or \".\", with a letter or digit at each end."
  }
  validation {
    condition = alltrue([
      for key in keys(var.node.kubernetes_labels) :
      !contains(local.ocean_labels, key) && (!can(regex(local.kubernetes_domains, key)) || can(regex(local.kubelet_domains, key)))
    ])
    error_message = "${var.label}: Ocean or the kubelet refuses the labels ${join(" and ", local.ocean_labels)}, and those under kubernetes.io and k8s.io, bar node.kubernetes.io and kubelet.kubernetes.io. Use a domain of your own."
  }
  validation {
    condition = alltrue([
      for taint in values(var.node.kubernetes_taints) : can(regex("^(NoSchedule|PreferNoSchedule|NoExecute)$", taint.effect))
    ])
    error_message = "${var.label}: a taint's effect must be NoSchedule, PreferNoSchedule or NoExecute."
  }
  validation {
    # Both images hand the flags to systemd, which splits at spaces, drops quotes and backslashes, and expands %x.
    condition = alltrue([
      for flag in var.node.kubelet_additional_options :
      can(regex("^--[a-z][-_a-z0-9]*(=[[:graph:]]*)?$", flag)) && !can(regex("['\"\\\\]|%[[:alnum:]%]", flag))
    ])
    error_message = "${var.label}: write each of kubelet_additional_options as --name=value, in ASCII, with no space, quote or backslash, and no % before a letter, digit or %."
  }
  validation {
    condition = !anytrue([
      for flag in var.node.kubelet_additional_options : can(regex("^--(node.labels|node.taints|register.with.taints)(=|$)", flag))
    ])
    error_message = "${var.label}: put labels and taints in kubernetes_labels and kubernetes_taints, not in kubelet_additional_options, so that the launch spec declares them too."
  }
  validation {
    condition     = startswith(var.node.ami_type, "AL2_") || length(var.node.bootstrap_additional_options) == 0
    error_message = "${var.label}: only AL2 has bootstrap.sh. Set bootstrap_additional_options = [], and use kubelet_additional_options."
  }
  validation {
    condition = alltrue([
      for word in var.node.bootstrap_additional_options : can(regex("^[[:print:]\\n]*$", word)) && !can(regex("^--(kubelet-extra-args|.*[ =])", word))
    ])
    error_message = "${var.label}: write bootstrap_additional_options as separate ASCII words, such as [\"--use-max-pods\", \"false\"]. Kubelet flags belong in kubelet_additional_options."
  }
  validation {
    condition = alltrue([
      for n in [var.node.shutdown_grace_period, var.node.shutdown_grace_period_critical_pods] : n >= 0 && floor(n) == n
    ])
    error_message = "${var.label}: the shutdown grace periods must be whole numbers of seconds, 0 or more."
  }
  validation {
    condition     = var.node.shutdown_grace_period == 0 || var.node.shutdown_grace_period_critical_pods <= var.node.shutdown_grace_period
    error_message = "${var.label}: shutdown_grace_period_critical_pods is a part of shutdown_grace_period, and cannot be longer."
  }

  # These two reach the scripts through a loop variable, whose value an error does not print.
  validation {
    condition = alltrue([
      for node in [var.node] : node.userdata_override_base64 == null || can(regex(
        "^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}([A-Za-z0-9+/][A-Za-z0-9+/=]|==)$", replace(node.userdata_override_base64, "/\\s/", ""),
      ))
    ])
    error_message = "${var.label}: userdata_override_base64 is not base64. Use base64encode or filebase64."
  }
  validation {
    condition = alltrue([
      for node in [var.node] : node.userdata_override_base64 == null || alltrue([
        node.before_cluster_joining_userdata == "", node.after_cluster_joining_userdata == "",
        length(node.kubelet_additional_options) == 0, length(node.bootstrap_additional_options) == 0,
      ])
    ])
    error_message = "${var.label}: userdata_override_base64 replaces the hooks and the additional options. Leave them empty."
  }
}
