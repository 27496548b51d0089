"""Reads Kafka topics. This package is imported only where the kafka extra is installed."""
