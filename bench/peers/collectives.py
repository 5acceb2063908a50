"""One of two ranks of CuPy or PyTorch in bench/collectives.ts. It answers each line of its input with a line of JSON."""

import json
import os
import sys
import time

library, rank, meeting_file = sys.argv[1], int(sys.argv[2]), sys.argv[3]


def with_cupy():
    import pickle

    import cupy
    from cupy.cuda import nccl

    if rank == 0:
        with open(meeting_file + ".part", "wb") as file:
            pickle.dump(nccl.get_unique_id(), file)
        os.rename(meeting_file + ".part", meeting_file)
    while not os.path.exists(meeting_file):
        time.sleep(0.01)
    with open(meeting_file, "rb") as file:
        communicator = nccl.NcclCommunicator(2, pickle.load(file), rank)
    stream = cupy.cuda.Stream(non_blocking=True)
    stream.use()

    def prepare(length):
        source, target = cupy.full(length, rank + 1, cupy.float32), cupy.zeros(length, cupy.float32)

        def call():
            communicator.allReduce(source.data.ptr, target.data.ptr, length, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, stream.ptr)

        return call, target

    return prepare, stream.synchronize


def with_torch():
    import torch
    import torch.distributed as distributed

    torch.cuda.set_device(0)
    distributed.init_process_group("nccl", init_method=f"file://{meeting_file}", rank=rank, world_size=2)

    def prepare(length):
        # PyTorch all-reduces only in place.
        values = torch.full((length,), rank + 1.0, device="cuda")
        return lambda: distributed.all_reduce(values), values

    return prepare, torch.cuda.synchronize


prepare, wait = {"CuPy": with_cupy, "PyTorch": with_torch}[library]()


def measure(length, count):
    call, result = prepare(length)
    call()
    wait()
    assert float(result[-1]) == 3
    start = time.perf_counter()
    for _ in range(count):
        call()
        wait()
    middle = time.perf_counter()
    for _ in range(count):
        call()
    queued = time.perf_counter()
    wait()
    end = time.perf_counter()
    each = 1000 / count
    return {"awaited": (middle - start) * each, "inBurst": (end - middle) * each, "onHost": (queued - middle) * each}


measure(1024, 1)
print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    print(json.dumps(measure(**json.loads(line))), flush=True)
