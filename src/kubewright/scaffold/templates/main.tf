# One workspace for each environment:
#   kubewright provider install
#   terraform init
#   terraform workspace new local
#   terraform apply
terraform {
  required_providers {
    kubewright = {
      source  = "terraform.local/kubewright/kubewright"
      version = "~> %%version"
    }
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = "~> 3.1.0"
    }
  }
}

resource "kubewright_cluster" "this" {
  manifest_path = "${path.module}/cluster.yaml"
  environment   = terraform.workspace
}

provider "kubernetes" {
  host                   = kubewright_cluster.this.host
  cluster_ca_certificate = kubewright_cluster.this.cluster_ca_certificate

  exec {
    api_version = kubewright_cluster.this.exec.api_version
    command     = kubewright_cluster.this.exec.command
    args        = kubewright_cluster.this.exec.args
  }
}

output "cluster" {
  value = kubewright_cluster.this.name
}
