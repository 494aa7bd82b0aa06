"""Encrypted snapshots of a root: plain tar in age, at folders and S3-compatible stores."""
