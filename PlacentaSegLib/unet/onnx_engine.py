"""The network in ONNX Runtime, which starts in a moment and has a build for every computer that Slicer runs on."""

import os

from ..errors import InputError
from ..threads import core_count
from ..volume import Floats


class OnnxEngine:
    def __init__(self, graph: bytes) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
        except (ImportError, OSError) as error:
            raise InputError(
                f"The network needs ONNX Runtime, which is missing or broken ({error}). Install it with "
                "'pip install onnxruntime', or use scribbles with the guide none."
            ) from error
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = core_count(), 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it would starve other programs
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, block: Floats) -> Floats:
        try:
            return self._session.run(None, {"block": block})[0]
        except Exception as error:  # its exceptions share no narrower base
            if "alloc" in str(error).lower():
                raise MemoryError from error
            raise
