# The objects get their types in modules/, which can then refuse a misspelt attribute. A type here would drop it
# without a word.

variable "eks_cluster_name" {
  description = "The EKS cluster that the nodes join, in the AWS provider's region."
  type        = string
  nullable    = false
}

variable "cluster" {
  description = "Settings of the whole Ocean cluster. README.md lists them."
  type        = any
  default     = {}
  nullable    = false
}

variable "node_defaults" {
  description = "Node settings that every launch spec starts from. subnet_ids is required. README.md lists the others."
  type        = any
  nullable    = false
}

variable "launch_specs" {
  description = "Node settings by launch spec name. Each launch spec is one of Plimsoll's node groups."
  type        = any
  nullable    = false
}
