"""Write a cluster's resources as Terraform code."""
