"""Reads VCF and BCF files, and the indexes that lie beside them."""
