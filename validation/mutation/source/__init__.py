"""Reads OpenCL C, finds where a fault can go, and plants it. Needs no device."""
