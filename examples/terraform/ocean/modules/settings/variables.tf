variable "eks" {
  description = "What nodes need to know of the EKS cluster, as ../node describes it."
  type        = map(string)
}

variable "node_defaults" {
  description = "The settings of ../node that every launch spec starts from."
  type        = any
}

variable "launch_specs" {
  description = "The settings of ../node, by launch spec name."
  type        = any

  validation {
    condition     = try(length([for name in keys(var.launch_specs) : keys(var.launch_specs[name])]) > 0, false)
    error_message = "launch_specs must map at least one name to an object of settings."
  }
}

variable "cluster_as_given" {
  description = "The same as cluster, but with the unknown attributes that its type drops."
  type        = any
  default     = {}
}

variable "cluster" {
  description = "Settings of the whole Ocean cluster."
  default     = {}
  type = object({
    name                = optional(string)
    ocean_controller_id = optional(string)

    min_size             = optional(number, 0)
    max_size             = optional(number, 1000)
    desired_capacity     = optional(number)
    max_vcpu             = optional(number, 1000)
    max_memory_gib       = optional(number, 4000)
    use_as_template_only = optional(bool, true)
    whitelist            = optional(list(string))
    blacklist            = optional(list(string))

    fallback_to_ondemand = optional(bool, true)
    grace_period         = optional(number, 300)
    ec2_ssh_key          = optional(string)
    monitoring           = optional(bool, false)
    ebs_optimized        = optional(bool, false)

    create_instance_profile = optional(bool, true)
    create_access_entry     = optional(bool, true)
    role_policy_arns        = optional(map(string), {})

    update_policy = optional(object({
      should_roll                  = optional(bool, false)
      conditioned_roll             = optional(bool, true)
      respect_pdb                  = optional(bool, true)
      batch_size_percentage        = optional(number, 25)
      batch_min_healthy_percentage = optional(number, 50)
      launch_spec_ids              = optional(list(string))
    }), {})

    autoscaler = optional(object({
      is_enabled                           = optional(bool, false)
      is_auto_config                       = optional(bool, false)
      enable_automatic_and_manual_headroom = optional(bool, false)
      cooldown                             = optional(number)
      max_scale_down_percentage            = optional(number)
      headroom = optional(object({
        num_of_units    = number
        cpu_per_unit    = optional(number, 0)
        memory_per_unit = optional(number, 0)
        gpu_per_unit    = optional(number, 0)
      }))
    }), {})
  })

  validation {
    condition = alltrue([
      for n in [
        var.cluster.min_size, var.cluster.max_size, var.cluster.desired_capacity, var.cluster.grace_period,
        var.cluster.autoscaler.cooldown,
      ] : n == null ? true : n >= 0 && floor(n) == n
    ])
    error_message = "cluster: min_size, max_size, desired_capacity, grace_period and autoscaler.cooldown must be whole numbers, 0 or more."
  }
  validation {
    condition     = alltrue([for n in [var.cluster.max_vcpu, var.cluster.max_memory_gib] : n >= 1 && floor(n) == n])
    error_message = "cluster: max_vcpu and max_memory_gib must be whole numbers, 1 or more."
  }
  validation {
    condition = alltrue([
      for n in [coalesce(var.cluster.desired_capacity, var.cluster.min_size)] : var.cluster.min_size <= n && n <= var.cluster.max_size
    ])
    error_message = "cluster: min_size, desired_capacity and max_size must not decrease, in that order."
  }
  validation {
    condition     = !var.cluster.use_as_template_only || coalesce(var.cluster.desired_capacity, var.cluster.min_size) == 0
    error_message = "cluster: min_size and desired_capacity launch nodes outside every launch spec, which use_as_template_only forbids. Set min_size on a launch spec."
  }
  validation {
    condition     = var.cluster.whitelist == null || var.cluster.blacklist == null
    error_message = "cluster: set whitelist or blacklist, not both."
  }
  validation {
    condition     = var.cluster.create_instance_profile || length(var.cluster.role_policy_arns) == 0
    error_message = "cluster: role_policy_arns needs create_instance_profile. Attach the policies to your own role."
  }
  validation {
    condition     = alltrue([for arn in values(var.cluster.role_policy_arns) : can(regex("^arn:[a-z-]+:iam::[a-z0-9]+:policy/.", arn))])
    error_message = "cluster: the values of role_policy_arns must be ARNs of IAM policies."
  }
  validation {
    condition = alltrue([
      for n in [
        var.cluster.update_policy.batch_size_percentage, var.cluster.update_policy.batch_min_healthy_percentage,
        var.cluster.autoscaler.max_scale_down_percentage,
      ] : n == null ? true : contains(range(1, 101), n)
    ])
    error_message = "cluster: the percentages of update_policy and autoscaler must be whole numbers from 1 to 100."
  }
  validation {
    condition     = alltrue([for id in coalesce(var.cluster.update_policy.launch_spec_ids, []) : can(regex("^ols-[0-9a-z]+$", id))])
    error_message = "cluster: update_policy.launch_spec_ids takes IDs such as ols-1a2b3c4d, not names."
  }
  validation {
    condition = var.cluster.autoscaler.is_enabled || !anytrue([
      var.cluster.autoscaler.is_auto_config, var.cluster.autoscaler.enable_automatic_and_manual_headroom,
      var.cluster.autoscaler.headroom != null,
    ])
    error_message = "cluster: headroom does nothing while Ocean's autoscaler is off. With Plimsoll, use a CapacityBuffer."
  }
  validation {
    condition = alltrue([
      for n in flatten([for headroom in var.cluster.autoscaler.headroom[*] : values(headroom)]) : n >= 0 && floor(n) == n
    ])
    error_message = "cluster: autoscaler.headroom takes whole numbers, 0 or more."
  }
}
