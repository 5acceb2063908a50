"""The Python contestants: `contestant.py CuPy|PyTorch|cuda.core kernels.ptx`. See bench/harness/Contestant.ts."""

import ctypes
import functools
import json
import platform
import sys
import traceback
from time import perf_counter

BLOCK = 256
ELEMENTS = 1024
GRAPH_LAUNCHES = 100
TEMPORARY_BYTES = 2**20
KERNELS = ("saxpy", "twice", "slowIncrement", "spin")


def reply(**fields):
    print(json.dumps(fields), flush=True)


try:
    import numpy as np
except ImportError as error:
    reply(missing=str(error))
    sys.exit()


class CuPy:
    def __init__(self, image):
        import cupy
        import cupyx

        self.cupy = cupy
        self.version = cupy.__version__
        self.pinned = lambda length: cupyx.empty_pinned(length, np.uint32)
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.wait = self.stream.synchronize
        self.module = cupy.RawModule(path=image)
        self.saxpy, self.twice, self.increment, self.spin = map(self.module.get_function, KERNELS)

    def request(self, host):
        x = self.cupy.asarray(host)
        y = self.cupy.empty_like(x)
        self.twice(((host.size + BLOCK - 1) // BLOCK,), (BLOCK,), (x, y, np.int32(host.size)))
        return y.get()

    def borrow_pinned(self, host):
        self.cupy.cuda.alloc_pinned_memory(host.nbytes)

    def bind(self, kernel, grid, block, *args, shared=0):
        return functools.partial(kernel, grid, block, args, shared_mem=shared)

    def buffer(self, host):
        return self.cupy.empty(host.shape, host.dtype)

    def uploader(self, buffer, host):
        return functools.partial(buffer.set, host)

    def downloader(self, buffer, host):
        return functools.partial(buffer.get, out=host)

    def download_new(self, buffer, like):
        return buffer.get()

    def launcher(self, x, y, n):
        return functools.partial(self.saxpy, (n // BLOCK,), (BLOCK,), (np.float32(1), x, y, np.int32(n)))

    def replayer(self, x, y, n):
        launch = self.launcher(x, y, n)
        self.stream.begin_capture()
        for _ in range(GRAPH_LAUNCHES):
            launch()
        return functools.partial(self.stream.end_capture().launch, self.stream)

    def temporary(self):
        # Dropping the result gives it back to the pool.
        return functools.partial(self.cupy.cuda.alloc, TEMPORARY_BYTES)


class CudaCore:
    def __init__(self, image):
        import cuda.core as core

        self.core = core
        self.version = core.__version__
        self.device = core.Device(0)
        self.device.set_current()
        self.stream = self.device.create_stream()
        self.wait = self.stream.sync
        with open(image, "rb") as file:
            self.module = core.ObjectCode.from_ptx(file.read())
        self.saxpy, self.twice, self.increment, self.spin = map(self.module.get_kernel, KERNELS)
        self.kept = []

    def request(self, host):
        core, stream = self.core, self.stream
        x, y, result = self.buffer(host), self.buffer(host), np.empty_like(host)
        x.copy_from(self.view(host), stream=stream)
        config = core.LaunchConfig(grid=(host.size + BLOCK - 1) // BLOCK, block=BLOCK)
        core.launch(stream, config, self.twice, x, y, np.int32(host.size))
        y.copy_to(self.view(result), stream=stream)
        stream.sync()
        return result

    def bind(self, kernel, grid, block, *args, shared=0):
        config = self.core.LaunchConfig(grid=grid, block=block, shmem_size=shared)
        return functools.partial(self.core.launch, self.stream, config, kernel, *args)

    def pinned(self, length):
        memory = self.core.LegacyPinnedMemoryResource().allocate(4 * length, stream=self.stream)
        self.kept.append(memory)
        return np.frombuffer((ctypes.c_uint32 * length).from_address(int(memory.handle)), np.uint32)

    def buffer(self, host):
        return self.device.allocate(host.nbytes, stream=self.stream)

    def view(self, host):
        return self.core.Buffer.from_handle(host.ctypes.data, host.nbytes)

    def uploader(self, buffer, host):
        return functools.partial(buffer.copy_from, self.view(host), stream=self.stream)

    def downloader(self, buffer, host):
        return both(functools.partial(buffer.copy_to, self.view(host), stream=self.stream), self.wait)

    def download_new(self, buffer, like):
        host = np.empty_like(like)
        self.downloader(buffer, host)()
        return host

    def launcher(self, x, y, n, into=None):
        config = self.core.LaunchConfig(grid=n // BLOCK, block=BLOCK)
        stream = self.stream if into is None else into
        return functools.partial(self.core.launch, stream, config, self.saxpy, np.float32(1), x, y, np.int32(n))

    def replayer(self, x, y, n):
        builder = self.device.create_graph_builder().begin_building()
        launch = self.launcher(x, y, n, builder)
        for _ in range(GRAPH_LAUNCHES):
            launch()
        self.kept.append(builder)
        return functools.partial(builder.end_building().complete().launch, stream=self.stream)

    def temporary(self):
        allocate, stream = self.device.memory_resource.allocate, self.stream
        return lambda: allocate(TEMPORARY_BYTES, stream=stream).close(stream=stream)


class PyTorch:
    """It takes part only in requests."""

    def __init__(self, image):
        import torch

        self.torch = torch
        self.version = torch.__version__
        torch.cuda.init()

    def request(self, host):
        return (self.torch.from_numpy(host).cuda() * 2).cpu().numpy()


def time_requests(peer, work, count, size):
    """Microseconds a request. The bursts are as long as those of bench/library/requests.js."""
    host = np.ones(size // 4, np.float32)
    length = max(3, min(1000, 2**27 // size))

    def request(host):
        result = peer.request(host)
        if result[0] != 2 or result[-1] != 2:
            raise ValueError("wrong result of a request")

    step = request if work == "request" else peer.borrow_pinned
    samples = []
    for _ in range(count + 1):
        start = perf_counter()
        for _ in range(length):
            step(host)
        samples.append((perf_counter() - start) * 1e6 / length)
    return samples[1:]


def both(first, second):
    def step():
        first()
        second()

    return step


class Works:
    def __init__(self, peer):
        self.peer = peer
        self.ones = np.ones(ELEMENTS, np.float32)
        self.zeros = np.zeros(ELEMENTS, np.float32)
        self.result = np.empty(ELEMENTS, np.float32)
        self.x, self.y = peer.buffer(self.ones), peer.buffer(self.ones)
        peer.uploader(self.x, self.ones)()

    @functools.cache
    def loop(self, name):
        """A step, how many launches it makes, and how many elements each adds 1 to."""
        peer, x, y = self.peer, self.x, self.y
        if name == "temporary":
            return peer.temporary(), 0, BLOCK
        if name == "round-trip":
            up, launch, down = peer.uploader(x, self.ones), peer.launcher(x, y, ELEMENTS), peer.downloader(y, self.result)

            def round_trip():
                up()
                launch()
                down()

            return round_trip, 1, ELEMENTS
        kind, _, waits = name.partition("-")
        make, launches = {"launch": (peer.launcher, 1), "graph": (peer.replayer, GRAPH_LAUNCHES)}[kind]
        step = make(x, y, BLOCK)
        return both(step, peer.wait) if waits else step, launches, BLOCK

    @functools.cache
    def mix(self):
        """Four launches. Their configurations and arguments are made beforehand, which is the peers' quickest way."""
        peer, x, y = self.peer, self.x, self.y
        doubled, counts, no_time = peer.buffer(self.ones), peer.buffer(self.ones), np.uint64(0)
        return (
            peer.bind(peer.saxpy, (1,), (BLOCK,), np.float32(1), x, y, np.int32(BLOCK)),
            peer.bind(peer.twice, (4, 1), (BLOCK, 1, 1), y, doubled, np.int32(ELEMENTS)),
            peer.bind(peer.increment, (2,), (128,), counts, counts, np.int32(BLOCK), no_time, shared=1024),
            peer.bind(peer.spin, (1, 2), (8, 4), no_time),
        )

    def time_loop(self, name, count, steps):
        peer = self.peer
        if name == "launch-mixed":
            burst, launches, elements = self.mix() * (steps // 4), 1 / 4, BLOCK
        else:
            step, launches, elements = self.loop(name)
            burst = (step,) * steps
        peer.uploader(self.y, self.zeros)()
        samples = []
        for _ in range(count + 1):
            start = perf_counter()
            for step in burst:
                step()
            if name == "graph":
                peer.wait()
            samples.append((perf_counter() - start) * 1e6 / steps)
            peer.wait()
        peer.downloader(self.y, self.result)()
        if not (self.result[:elements] == (count + 1) * steps * launches).all():
            raise ValueError(f"wrong result of {name}")
        return samples[1:]

    @functools.cache
    def pattern(self, length):
        return np.arange(1, length + 1, dtype=np.uint32)

    @functools.cache
    def held(self, length, pinned):
        host = self.peer.pinned(length) if pinned else np.empty(length, np.uint32)
        host[:] = self.pattern(length)
        buffer = self.peer.buffer(host)
        self.peer.uploader(buffer, host)()
        self.peer.wait()
        return host, buffer

    def time_copy(self, name, count, size, verify):
        peer, up, fresh = self.peer, "upload" in name, "new" in name
        host, buffer = self.held(size // 4, "pinned" in name)
        upload, download = both(peer.uploader(buffer, host), peer.wait), peer.downloader(buffer, host)
        if verify and not fresh:
            host[:] = 0
            if up:
                upload()
                host[:] = self.pattern(host.size)
        step = upload if up else functools.partial(peer.download_new, buffer, host) if fresh else download
        samples = []
        for _ in range(count + 1):
            result = None  # The last array is freed outside the timing.
            start = perf_counter()
            result = step()
            samples.append(size / (perf_counter() - start) / 1e9)
        if verify and up:
            download()
        if verify and not np.array_equal(result if fresh else host, self.pattern(host.size)):
            raise ValueError(f"wrong result of {name}")
        return samples[1:]


def serve(name, image):
    try:
        peer = {"CuPy": CuPy, "PyTorch": PyTorch, "cuda.core": CudaCore}[name](image)
    except ImportError as error:
        return reply(missing=str(error))
    works = functools.cache(lambda: Works(peer))
    reply(facts={"version": peer.version, "python": platform.python_version(), "numpy": np.__version__})
    for line in sys.stdin:
        work, *numbers = line.split()
        count, size, verify = map(int, numbers)
        if work in ("request", "pinned-loan"):
            values = time_requests(peer, work, count, size)
        elif "load" in work:
            values = works().time_copy(work, count, size, verify)
        else:
            values = works().time_loop(work, count, size)
        reply(series={"value": values})


if __name__ == "__main__":
    try:
        serve(*sys.argv[1:])
    except Exception as error:
        line = traceback.extract_tb(error.__traceback__)[-1]
        reply(error=f"{type(error).__name__}: {error} (in {line.name}, line {line.lineno})")
