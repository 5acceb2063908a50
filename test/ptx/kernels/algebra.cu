// Linear algebra, stencils and the layers of a neural network.
#include "common.cuh"
#include <cuda_bf16.h>
#include <cuda_fp16.h>

KERNEL saxpy(float a, const float* x, float* y, int n) {
  int i = globalIndex();
  if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL daxpyStrided(double a, const double* __restrict__ x, double* __restrict__ y, size_t n) {
  for (size_t i = globalIndex(); i < n; i += (size_t)gridDim.x * blockDim.x) y[i] += a * x[i];
}

KERNEL addFloat4(const float4* a, const float4* b, float4* c) {
  float4 x = a[globalIndex()], y = __ldg(b + globalIndex());
  c[globalIndex()] = make_float4(x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w);
}

KERNEL matmulTiled(const float* a, const float* b, float* c, int n) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    left[y][x] = row < n && tile + x < n ? a[row * n + tile + x] : 0;
    right[y][x] = column < n && tile + y < n ? b[(tile + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) sum = fmaf(left[y][k], right[k][x], sum);
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

KERNEL matmulInt8(const int* a, const int* b, int* c, int words) {
  int sum = 0;
  for (int k = 0; k < words; k++) sum = __dp4a(a[blockIdx.x * words + k], b[threadIdx.x * words + k], sum);
  c[globalIndex()] = sum;
}

KERNEL transpose(const float* in, float* out, int width, int height) {
  __shared__ float tile[32][33];
  for (int j = threadIdx.y; j < 32; j += blockDim.y) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + j;
    if (x < width && y < height) tile[j][threadIdx.x] = in[y * width + x];
  }
  __syncthreads();
  for (int j = threadIdx.y; j < 32; j += blockDim.y) {
    int x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + j;
    if (x < height && y < width) out[y * height + x] = tile[threadIdx.x][j];
  }
}

KERNEL sparseRows(const unsigned* columns, const double* values, const double* x, double* y) {
  int row = globalIndex() / 32;
  double sum = 0;
  for (int k = row * row + threadIdx.x % 32; k < (row + 1) * (row + 1); k += 32) sum = fma(values[k], x[columns[k] % 64], sum);
  sum = warpSum(sum);
  if (threadIdx.x % 32 == 0) y[row] = sum;
}

__constant__ float taps[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

KERNEL convolve(const float* in, float* out, int n) {
  extern __shared__ float halo[];
  for (int j = threadIdx.x; j < blockDim.x + 4; j += blockDim.x)
    halo[j] = in[min(max(int(blockIdx.x * blockDim.x) + j - 2, 0), n - 1)];
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < 5; k++) sum = fmaf(taps[k], halo[threadIdx.x + k], sum);
  if (globalIndex() < n) out[globalIndex()] = sum;
}

KERNEL heat3d(const double* in, double* out, int n) {
  int x = globalIndex(), y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
  const double* at = in + (z * n + y) * n + x;
  out[at - in] = (at[-1] + at[1] + at[-n] + at[n] + at[-n * n] + at[n * n]) / 6;
}

KERNEL sobel(const uchar4* in, unsigned char* out, int width) {
  int x = threadIdx.x, y = blockIdx.x;
  auto grey = [&](int dx, int dy) {
    uchar4 p = in[min(max(y + dy, 0), int(gridDim.x) - 1) * width + min(max(x + dx, 0), width - 1)];
    return (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
  };
  int across = grey(1, -1) + 2 * grey(1, 0) + grey(1, 1) - grey(-1, -1) - 2 * grey(-1, 0) - grey(-1, 1);
  int down = grey(-1, 1) + 2 * grey(0, 1) + grey(1, 1) - grey(-1, -1) - 2 * grey(0, -1) - grey(1, -1);
  out[y * width + x] = min(255, __float2int_rn(sqrtf(across * across + down * down)));
}

KERNEL softmax(const float* in, float* out, int width) {
  in += blockIdx.x * width;
  out += blockIdx.x * width;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < width; i += 32) top = fmaxf(top, in[i]);
  for (int distance = 16; distance > 0; distance /= 2) top = fmaxf(top, __shfl_xor_sync(FULL, top, distance));
  for (int i = threadIdx.x; i < width; i += 32) sum += out[i] = expf(in[i] - top);
  sum = warpSum(sum);
  for (int i = threadIdx.x; i < width; i += 32) out[i] /= sum;
}

KERNEL layerNormGelu(const float* in, float* out) {
  float x = in[globalIndex()];
  x -= blockSum(x) / blockDim.x;
  x *= rsqrtf(blockSum(x * x) / blockDim.x + 1e-5f);
  out[globalIndex()] = 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

KERNEL halfPrecision(const float2* in, __half2* halves, __nv_bfloat162* brains) {
  int i = globalIndex();
  __half2 h = __float22half2_rn(in[i]);
  h = __hmax2(__hfma2(h, __lowhigh2highlow(h), __float2half2_rn(0.25f)), __hneg2(h));
  halves[i] = __hgt(h.x, h.y) ? __habs2(h) : __hadd2(h, h);
  __nv_bfloat162 b = __float22bfloat162_rn(in[i]);
  brains[i] = __hadd2(__hmul2_rn(b, b), __hneg2(b));
}

KERNEL nbody(const float4* bodies, float3* forces, int n) {
  __shared__ float4 tile[64];
  float4 self = bodies[globalIndex()];
  float3 force = {0, 0, 0};
  for (int first = 0; first < n; first += 64) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (float4 other : tile) {
      float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.1f), pull = other.w * inverse * inverse * inverse;
      force = {force.x + dx * pull, force.y + dy * pull, force.z + dz * pull};
    }
    __syncthreads();
  }
  forces[globalIndex()] = force;
}

KERNEL fft(float2* data) {
  __shared__ float2 work[128];
  for (int i = threadIdx.x; i < 128; i += 64) work[__brev(i) >> 25] = data[blockIdx.x * 128 + i];
  for (int span = 1; span < 128; span *= 2) {
    __syncthreads();
    int k = threadIdx.x % span, at = threadIdx.x / span * 2 * span + k;
    float s, c;
    sincospif(-float(k) / span, &s, &c);
    float2 a = work[at], b = work[at + span], turned = {b.x * c - b.y * s, b.x * s + b.y * c};
    work[at] = {a.x + turned.x, a.y + turned.y};
    work[at + span] = {a.x - turned.x, a.y - turned.y};
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 128; i += 64) data[blockIdx.x * 128 + i] = work[i];
}
