"""This folder is a package so that its tests share one Kafka broker, which ends with them."""
