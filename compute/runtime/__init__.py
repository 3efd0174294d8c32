"""Everything that touches an OpenCL device. No other part of `compute` imports pyopencl."""
