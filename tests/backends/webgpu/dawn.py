"""Takes wgpu's place, and passes the driver's calls on to Dawn, which is Chrome's WebGPU, in a Node process."""

import base64
import json
import re
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_FLAGS = {"MAP_READ": 1, "COPY_SRC": 4, "COPY_DST": 8, "UNIFORM": 64, "STORAGE": 128, "COMPUTE": 4, "READ": 1}


class GPUError(Exception):
    pass


class Dawn:
    """Serves as the module `wgpu`."""

    GPUError = GPUError

    def __init__(self):
        command = ["node", Path(__file__).with_name("dawn.js")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.gpu, self._device = self, None
        self._adapter = Remote(self, 0).request_adapter()
        self.info = self._adapter and {
            "device": self._adapter.call("info").call("device"),
            "backend_type": "Vulkan",
            "adapter_type": "CPU",
        }

    def enumerate_adapters_sync(self):
        return [self] if self._adapter else []

    def request_device_sync(self, required_limits):
        """An adapter gives only one device. It has WebGPU's default limits."""
        if self._device is None:
            self._device = self._adapter.request_device()
            self._device.adapter, self._device.queue = SimpleNamespace(info=self.info), self._device.call("queue")
        return self._device


class Remote:
    """An object in the Node process. Methods and keywords are spelled as in wgpu."""

    def __init__(self, dawn, number):
        self._dawn, self.number = dawn, number

    def __getattr__(self, name):
        return partial(self.call, _camel_case(name))

    def call(self, member, *args, **descriptor):
        request = {"target": self, "member": member, "args": [*args, _translated(descriptor)] if descriptor else args}
        print(json.dumps(request, default=_encoded), file=self._dawn.process.stdin, flush=True)
        match json.loads(self._dawn.process.stdout.readline()):
            case {"error": message}:
                raise GPUError(message)
            case {"object": number}:
                return Remote(self._dawn, number)
            case {"bytes": text}:
                return np.frombuffer(base64.b64decode(text), np.uint8)
            case {"value": value}:
                return value

    @property
    def size(self):
        return self.call("size")

    def create_buffer_with_data(self, data, usage):
        buffer = self.create_buffer(size=data.nbytes, usage=f"{usage}|COPY_DST")
        self.queue.write_buffer(buffer, 0, data)
        return buffer

    def map_sync(self, mode):
        self.map_async(_FLAGS[mode])

    def read_mapped(self, copy):
        return self.get_mapped_range()


def _camel_case(name):
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def _translated(value, key=None):
    if key in ("usage", "visibility"):
        return sum(_FLAGS[flag] for flag in value.split("|"))
    if isinstance(value, dict) and key != "constants":
        return {_camel_case(name): _translated(item, name) for name, item in value.items()}
    return list(map(_translated, value)) if isinstance(value, list) else value


def _encoded(value):
    if isinstance(value, Remote):
        return {"object": value.number}
    return {"bytes": base64.b64encode(value.tobytes()).decode()}
