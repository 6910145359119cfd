data "aws_partition" "this" {}

locals {
  aws_policies = {
    for name in ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"] :
    name => "arn:${data.aws_partition.this.partition}:iam::aws:policy/${name}"
  }
}

resource "aws_iam_role" "node" {
  count = local.cluster.create_instance_profile ? 1 : 0

  # A prefix has room for 38 characters.
  name_prefix = "${substr(var.eks_cluster_name, 0, 31)}-ocean-"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ec2.${data.aws_partition.this.dns_suffix}" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "node" {
  for_each = local.cluster.create_instance_profile ? merge(local.aws_policies, local.cluster.role_policy_arns) : {}

  role       = aws_iam_role.node[0].name
  policy_arn = each.value
}

resource "aws_iam_instance_profile" "node" {
  count = length(aws_iam_role.node)

  name = aws_iam_role.node[0].name
  role = aws_iam_role.node[0].name
}

resource "aws_eks_access_entry" "node" {
  count = local.cluster.create_access_entry ? length(aws_iam_role.node) : 0

  cluster_name  = var.eks_cluster_name
  principal_arn = aws_iam_role.node[0].arn
  type          = "EC2_LINUX"
}
