"""ONNX: raw columns in and served predictions out. Needs the `onnx` extra."""
