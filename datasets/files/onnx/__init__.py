"""Pooling and resize nodes of ONNX models. Importing its modules needs the onnx package."""
