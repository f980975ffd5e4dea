"""The Open Inference Protocol, which KServe, Triton and Seldon speak."""
