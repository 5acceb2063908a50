// Features of CUDA C++: calls, structs, module variables and address spaces.
#include "common.cuh"
#include <cstdio>
#include <cuda/atomic>
#include <cuda_pipeline.h>

__device__ int ackermann(int m, int n) { return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1)); }

KERNEL recursion(int* out) { out[threadIdx.x] = ackermann(threadIdx.x % 3, threadIdx.x / 8); }

struct Particle {
  char tag;
  short charge;
  float position[3];
  double mass;
};

__noinline__ __device__ Particle moved(Particle p, int axis, signed char by) {
  p.position[axis] += by;
  p.charge = -p.charge;
  p.mass *= 2;
  return p;
}

KERNEL structByValue(short step, Particle first, double* out) {
  Particle p = moved(moved(first, threadIdx.x % 3, -step), 1, threadIdx.x);
  out[threadIdx.x] = p.tag + p.charge + p.position[threadIdx.x % 2] + p.mass + first.position[threadIdx.x % 3];
}

__noinline__ __device__ float pick(const Particle& p, int axis) { return p.position[axis]; }

KERNEL gridConstant(const __grid_constant__ Particle p, float* out) { out[threadIdx.x] = pick(p, threadIdx.x % 3); }

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*operations[])(int) = {twice, square};

struct Shape {
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};
struct Triangle : Square {
  using Square::Square;
  __device__ int area() const override { return side * side / 2; }
};

__noinline__ __device__ int measure(const Shape* shape) { return shape->area(); }

KERNEL indirectCalls(int* out) {
  Square a(threadIdx.x);
  Triangle b(threadIdx.x);
  out[threadIdx.x] = operations[threadIdx.x % 2](measure(threadIdx.x % 3 ? &a : &b));
}

struct __attribute__((packed)) Entry {
  char letter;
  const short* value;
};

__device__ short grid[2][3] = {{1, -2}, {4, 5, -6}};
__device__ const short* corner = &grid[1][2];
__device__ Entry entries[] = {{'a', &grid[0][1]}, {'b', &grid[1][0]}};
__device__ const char* words[] = {"zero", "one", "two"};
__constant__ double scales[] = {0.5, -1e300, 3};
__device__ long long untouched[4];

KERNEL moduleVariables(double* out) {
  int t = threadIdx.x;
  out[t] = scales[t % 3] * (grid[t % 2][t % 3] + *corner + *entries[t % 2].value + words[t % 3][t % 4] + untouched[t % 4]);
}

__noinline__ __device__ int bump(int* p) { return (*p += 3) * 8 + __isShared(p) * 4 + __isLocal(p) * 2 + __isGlobal(p); }

KERNEL genericPointers(int* global, int* out) {
  __shared__ int shared[32];
  int t = threadIdx.x, local[2] = {t, -t};
  shared[t] = 100 + t;
  int* choices[] = {&global[t], &shared[t], &local[t & 1]};
  int first = bump(choices[t % 3]);
  out[t] = first + shared[t] + local[0] + local[1];
}

KERNEL interpreter(const unsigned char* program, int* out, int length) {
  unsigned value = threadIdx.x;
  for (int at = threadIdx.x; at < length; at++) {
    switch (program[at] % 12) {
      case 0: value += 7; break;
      case 1: value *= 3; break;
      case 2: value ^= value >> 5; break;
      case 3: value = ~value; [[fallthrough]];
      case 4: value -= at; break;
      case 5: at++; continue;
      case 6: value = __brev(value); break;
      case 7: value /= at + 1; break;
      case 8: value = short(value); break;
      case 9: if (value % 17 == 0) goto done;
    }
  }
done:
  out[threadIdx.x] = value;
}

KERNEL dynamicStack(int* out) {
  int count = threadIdx.x % 7 + 1;
  int* cells = (int*)alloca(count * sizeof(int));
  for (int i = 0; i < count; i++) cells[i] = i * threadIdx.x;
  out[threadIdx.x] = bump(cells + count / 2);
}

struct Node {
  int value;
  Node* next;
};

KERNEL linkedList(int* out) {
  Node* head = nullptr;
  for (int i = 0; i <= threadIdx.x % 5; i++) head = new Node{i + int(threadIdx.x), head};
  int digest = malloc(size_t(1) << 40 | out[threadIdx.x]) == nullptr;
  while (head != nullptr) {
    Node* next = head->next;
    digest = digest * 31 + head->value;
    delete head;
    head = next;
  }
  out[threadIdx.x] = digest;
}

KERNEL standardAtomics(const int* in, int* out, unsigned short* narrow) {
  int value = in[globalIndex()];
  cuda::atomic_ref<int, cuda::thread_scope_device> low(out[0]), bits(out[1]), sum(out[2]);
  low.fetch_min(value);
  bits.fetch_xor(value, cuda::memory_order_acq_rel);
  for (int seen = sum.load(); !sum.compare_exchange_weak(seen, seen + value % 100);) {}
  for (unsigned short seen = 0, was; (was = atomicCAS(narrow + 1, seen, (unsigned short)(seen + 3))) != seen;) seen = was;
}

KERNEL asyncCopy(const int4* in, int4* out) {
  __shared__ int4 staged[2][32];
  __pipeline_memcpy_async(&staged[0][threadIdx.x], in + threadIdx.x, 16);
  __pipeline_memcpy_async(&staged[1][threadIdx.x], in + 32 + threadIdx.x, 16, 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  for (int i = 0; i < 2; i++) out[i * 32 + threadIdx.x] = staged[i][31 - threadIdx.x];
}

KERNEL specialRegisters(unsigned* out) {
  unsigned lane, below, above, dynamic;
  asm("mov.u32 %0, %%laneid;\n mov.u32 %1, %%lanemask_le;\n mov.u32 %2, %%lanemask_gt;\n mov.u32 %3, %%dynamic_smem_size;"
      : "=r"(lane), "=r"(below), "=r"(above), "=r"(dynamic));
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  long long start = clock64();
  while (clock64() - start < 10000) {}
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = lane + below * 3 + above * 5 + dynamic + warpSize * gridDim.z;
}

KERNEL printing(int n, double x) {
  int count = printf("%d|%5d|%-5d|%05d|%+d|%u|%#x|%X|%o|%.4d|%c|%%\n", n, n, n, n, -n, n, n, n, n, n, 'q');
  printf("%lld|%llu|%hd|%s|%8s|%-8s|%.2s|%d\n", -1ll << 40, ~0ull, short(n), "h\xc3\xa9llo", "ab", "cd", "xyz", count);
  printf("%f|%.0f|%.2f|%10.3f|%e|%.1E|%g|%g|%g|%#g|%G\n", x, 2.5, 0.125, -x, x, 9.96, x, 1e-5, 1e6, 1.0, 1e-10);
  printf("%f|%f|%.20f|%a|%.1a|%f|%g|% 08.2f\n", x * INFINITY, -0.0, 0.1, x, x, 1e22, 0.0, 1.5f);
}
