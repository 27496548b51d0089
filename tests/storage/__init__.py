"""This folder is a package so that its tests share one S3 server, which ends with them."""
