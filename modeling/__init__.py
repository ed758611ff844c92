"""Tables in, model bundles out; bundles in, risks and explanations out."""

import os

# ONNX Runtime reports to its makers unless this is set before anything imports it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
