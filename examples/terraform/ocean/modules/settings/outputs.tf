output "cluster" {
  description = "The cluster's settings, with their defaults."
  value       = var.cluster

  precondition {
    condition     = length(local.misspelt) == 0
    error_message = "cluster has no setting named ${join(", ", local.misspelt)}. README.md lists the settings."
  }
}

output "template" {
  description = "The cluster's own launch configuration."
  value       = module.template.node
}

output "launch_specs" {
  description = "Each launch spec's settings and user data, by name."
  value       = local.specs

  precondition {
    condition     = length(local.untyped) == 0
    error_message = "Set instance_types for ${join(", ", local.untyped)}. Plimsoll sizes a group by its smallest type, so list types of one size."
  }
  precondition {
    condition     = length(local.barred) == 0
    error_message = "The cluster's whitelist or blacklist bars ${join(", ", local.barred)}. Allow them there, or take them out of instance_types."
  }
  precondition {
    condition     = local.least_nodes <= var.cluster.max_size
    error_message = "The launch specs' minimums add up to ${local.least_nodes}, more than cluster.max_size."
  }
  precondition {
    condition     = var.cluster.create_instance_profile != local.has_profile
    error_message = "Set node_defaults.instance_profile and cluster.create_instance_profile = false together, or neither."
  }
}
