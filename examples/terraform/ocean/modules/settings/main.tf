# Checks the cluster's settings, and works out each launch spec's. It needs no provider.

terraform {
  required_version = ">= 1.9"
}

locals {
  # These maps add to the defaults; any other setting replaces its default. lookup and try would be shorter than
  # merge, but one value that is unknown during a plan makes their whole result unknown.
  maps     = { kubernetes_labels = {}, kubernetes_taints = {}, tags = {} }
  defaults = merge(local.maps, var.node_defaults)

  image_choices = ["ami_type", "ami_release_version", "kubernetes_version"]

  launch_specs = {
    for name, spec in var.launch_specs : name => merge(
      local.defaults,
      # A launch spec that chooses an image in its own way must not inherit a fixed one.
      { for key in ["ami_image_id"] : key => null if length(setintersection(keys(spec), local.image_choices)) > 0 },
      spec,
      { for key in keys(local.maps) : key => merge({}, local.defaults[key], merge(local.maps, spec)[key]) },
    )
  }
}

# Ocean wants a launch configuration on the cluster too, even when it is only a template.
module "template" {
  source = "../node"

  label    = "node_defaults"
  node     = local.defaults
  as_given = local.defaults
  eks      = var.eks
}

module "launch_spec" {
  source   = "../node"
  for_each = toset(keys(var.launch_specs))

  label    = "Launch spec ${each.key}"
  node     = local.launch_specs[each.key]
  as_given = local.launch_specs[each.key]
  eks      = var.eks
}

locals {
  specs = { for name, spec in module.launch_spec : name => spec.node }
  types = { for name, spec in local.specs : name => coalesce(spec.instance_types, []) }

  untyped = [for name, types in local.types : name if length(types) == 0]
  barred = distinct([
    for type in flatten(values(local.types)) : type
    if contains(coalesce(var.cluster.blacklist, []), type) || !contains(coalesce(var.cluster.whitelist, [type]), type)
  ])
  given = merge({ autoscaler = {}, update_policy = {} }, var.cluster_as_given)
  misspelt = setunion(
    setsubtract(keys(local.given), keys(var.cluster)),
    [for key in setsubtract(keys(merge({}, local.given.autoscaler)), keys(var.cluster.autoscaler)) : "autoscaler.${key}"],
    [for key in setsubtract(keys(merge({}, local.given.update_policy)), keys(var.cluster.update_policy)) : "update_policy.${key}"],
  )
  least_nodes = sum(concat([0], [for spec in local.specs : spec.min_size]))
  has_profile = module.template.node.instance_profile != null
}
