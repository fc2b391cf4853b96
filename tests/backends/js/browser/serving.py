"""Serves packages on localhost, and runs them in a page."""

import base64
import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

SOFTWARE_GPU = ("--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader")

_LOAD = """async ([url, options]) => {
  const { Model } = await import(`${url}/model.js`);
  const { ARRAYS, bytesOf } = await import(`${url}/runtime/tensors.js`);
  const model = await Model.load(options);
  const map = (record, change) => Object.fromEntries(Object.entries(record).map(([k, v]) => [k, change(v)]));
  const decode = ({ data, ...rest }) => ({ ...rest, data: new ARRAYS[rest.dtype](Uint8Array.fromBase64(data).buffer) });
  const encode = ({ data, ...rest }) => ({ ...rest, data: bytesOf(data).toBase64() });
  return { model, run: async (text) => JSON.stringify(map(await model.run(map(JSON.parse(text), decode)), encode)) };
}"""


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serve(folder):
    """Gives the address of the folder. The server sends no special headers."""
    with _Server(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class BrowserModel:
    """A package that is loaded in a page, with the interface of a Python one."""

    def __init__(self, page, url, **options):
        self.handle = page.evaluate_handle(_LOAD, [url, options])
        self.device = self.handle.evaluate("({ model }) => model.device")

    def run(self, inputs):
        given = {
            name: {"dtype": x.dtype.name, "shape": x.shape, "data": base64.b64encode(x.tobytes()).decode()}
            for name, x in inputs.items()
        }
        outputs = json.loads(self.handle.evaluate("({ run }, text) => run(text)", json.dumps(given)))
        return {
            name: np.frombuffer(base64.b64decode(y["data"]), y["dtype"]).reshape(y["shape"])
            for name, y in outputs.items()
        }

    def reset(self):
        self.handle.evaluate("({ model }) => model.reset()")

    def dispose(self):
        self.handle.evaluate("({ model }) => model.dispose()")
