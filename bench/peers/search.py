"""PyTorch's side of bench/search.ts: an f16 product with unit rows, topk, and the results copied to the host.

It reads one line of JSON that describes the work and answers with one. Each further line is a number of queries to
time, and is answered with their median in microseconds.
"""

import json
import statistics
import sys
import time

MASK = 0xFFFFFFFF


def say(message):
    print(json.dumps(message), flush=True)


try:
    import torch
except ImportError as error:
    say({"skipped": f"PyTorch is missing: {error}"})
    sys.exit(0)


def mix(x):
    x = ((x ^ (x >> 16)) * 0x85EBCA6B) & MASK
    x = ((x ^ (x >> 13)) * 0xC2B2AE35) & MASK
    return x ^ (x >> 16)


def unit_rows(rows, dimensions, seed, device):
    """The seeded corpus of examples/vector-search, scaled ahead of time so that a search is a bare product."""
    matrix = torch.empty((rows, dimensions), dtype=torch.float16, device=device)
    columns = torch.arange(dimensions, dtype=torch.int64, device=device) * 0x9E3779B9
    for start in range(0, rows, 65536):
        end = min(rows, start + 65536)
        starts = mix((torch.arange(start, end, dtype=torch.int64, device=device) + mix(seed)) & MASK)
        levels = mix((starts[:, None] + columns) & MASK) >> 21
        matrix[start:end] = torch.nn.functional.normalize((2 * levels - 2047).float(), dim=1)
    return matrix


@torch.inference_mode()
def main():
    work = json.loads(sys.stdin.readline())
    device, k = work["device"], work["k"]
    on_gpu = device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        return say({"skipped": f"PyTorch {torch.__version__} sees no GPU"})

    matrix = unit_rows(work["rows"], work["dimensions"], work["seed"], device)
    host = torch.tensor(work["queries"], dtype=torch.float16)
    queries = list(host.pin_memory() if on_gpu else host)
    scores = torch.empty(k, dtype=torch.float16, pin_memory=on_gpu)
    ids = torch.empty(k, dtype=torch.int64, pin_memory=on_gpu)
    wait = torch.cuda.current_stream().synchronize if on_gpu else lambda: None

    def search(product, query):
        best = torch.topk(product(query.to(device, non_blocking=True)), k)
        scores.copy_(best.values, non_blocking=True)
        ids.copy_(best.indices, non_blocking=True)
        wait()

    def median_time(product, count):
        times = []
        for index in range(count):
            query = queries[index % len(queries)]
            start = time.perf_counter()
            search(product, query)
            times.append((time.perf_counter() - start) * 1e6)
        return statistics.median(times)

    # cuBLAS picks a different kernel for each way of writing the product, so take whichever is quickest here.
    transposed = matrix.T
    products = {
        "matrix @ query": lambda query: matrix @ query,
        "query[None] @ matrix.T": lambda query: (query[None] @ transposed)[0],
    }
    form = min(products, key=lambda name: median_time(products[name], work["warmUp"]))

    answers = []
    for query in queries[: work["checked"]]:
        search(products[form], query)
        answers.append([{"id": row, "score": score} for row, score in zip(ids.tolist(), scores.tolist())])
    say({"version": str(torch.__version__), "form": form, "answers": answers})

    for line in sys.stdin:
        say(median_time(products[form], int(line)))


main()
