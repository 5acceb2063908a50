// The kernels that every contestant loads, as kernels.ptx.

static __device__ unsigned long long now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

extern "C" __global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start = now();
  while (now() - start < nanoseconds) {}
}

// y = x + 1, and then every block keeps its place on the device until the time is up.
extern "C" __global__ void slowIncrement(const unsigned* x, unsigned* y, int n, unsigned long long nanoseconds) {
  unsigned long long start = now();
#pragma unroll 1
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = x[i] + 1;
  if (threadIdx.x == 0) while (now() - start < nanoseconds) {}
  __syncthreads();
}

extern "C" __global__ void twice(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}
