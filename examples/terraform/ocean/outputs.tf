output "ocean_id" {
  description = "The Ocean cluster's ID."
  value       = spotinst_ocean_aws.this.id
}

output "ocean_controller_id" {
  description = "The cluster identifier to give Ocean's controller."
  value       = spotinst_ocean_aws.this.controller_id
}

output "launch_spec_ids" {
  description = "The launch specs' IDs, by name."
  value       = { for name, spec in spotinst_ocean_aws_launch_spec.this : name => spec.id }
}

output "node_role_arn" {
  description = "The nodes' role, or null if the module made none."
  value       = one(aws_iam_role.node[*].arn)
}

output "discovery_flag" {
  description = "The flag that makes Plimsoll scale these launch specs."
  value       = "--node-group-auto-discovery=ocean:cluster=${spotinst_ocean_aws.this.id}"
}
