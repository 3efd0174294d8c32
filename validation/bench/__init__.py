"""Checked timings of OpenCL kernels, beside peers and the copy floor."""
