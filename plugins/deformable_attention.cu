// Deformable attention in one kernel: bilinear sampling, weighting and the sum over levels and points.
// Levels are scales in Deformable DETR and frames in DSDDN.
//
// It is compiled for one shape at a time, so that every index is a constant. The compiler is given
//   HALF (0 or 1), LANES (channels to a thread), QUERIES, CELLS, HEADS, DEPTH, LEVELS, POINTS, and
//   LEVEL_SHAPES (rows and columns of each level in turn).
// It needs no header, so NVRTC needs no CUDA toolkit. A host compiler builds the same arithmetic, for tests.

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#else
#include <math.h>
#define INLINE static inline
#endif

#if !HALF
typedef float Scalar;
INLINE float widen(Scalar value) { return value; }
INLINE Scalar narrow(float value) { return value; }
#elif defined(__CUDACC__)
typedef unsigned short Scalar;
INLINE float widen(Scalar value) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value));
    return wide;
}
INLINE Scalar narrow(float value) {
    Scalar half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}
#else
typedef _Float16 Scalar;
INLINE float widen(Scalar value) { return (float)value; }
INLINE Scalar narrow(float value) { return (Scalar)value; }
#endif

// The alignment lets one instruction move a whole pack, of up to 16 bytes.
struct alignas(sizeof(Scalar) * LANES) Pack {
    Scalar lanes[LANES];
};
struct alignas(8) Point {
    float x, y;
};
constexpr int PACKS = DEPTH / LANES;  // to a head

// value [batch, CELLS, HEADS, PACKS]; locations and weights [batch, QUERIES, HEADS, LEVELS, POINTS];
// output [batch, QUERIES, HEADS, PACKS]. Computes output[index]. Neighbouring threads read neighbouring packs.
INLINE void attend(int index, const Pack* __restrict__ value, const Point* __restrict__ locations,
                   const float* __restrict__ weights, Pack* __restrict__ output) {
    const int shapes[] = {LEVEL_SHAPES};
    const int stride = HEADS * PACKS;  // from one cell to the next
    const int first_point = index / PACKS * (LEVELS * POINTS);
    const Pack* map = value + index / (QUERIES * stride) * (CELLS * stride) + index % stride;
    float sum[LANES] = {};

#pragma unroll
    for (int level = 0; level < LEVELS; ++level) {
        const int rows = shapes[2 * level], columns = shapes[2 * level + 1];
        for (int point = first_point + level * POINTS; point < first_point + (level + 1) * POINTS; ++point) {
            const float weight = weights[point];
            if (weight == 0.0f) continue;  // a frame outside the current span is never read
            const Point location = locations[point];
            const float x = location.x * columns - 0.5f, y = location.y * rows - 0.5f;
            if (!(x > -1.0f && x < columns && y > -1.0f && y < rows)) continue;  // true of NaN too
            const float left = floorf(x), top = floorf(y);
#pragma unroll
            for (int corner = 0; corner < 4; ++corner) {
                const int column = (int)left + corner % 2, row = (int)top + corner / 2;
                if (column < 0 || column >= columns || row < 0 || row >= rows) continue;
                const float across = corner % 2 ? x - left : 1.0f - (x - left);
                const float down = corner / 2 ? y - top : 1.0f - (y - top);
                const float share = weight * across * down;
                const Pack pack = map[(row * columns + column) * stride];
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) sum[lane] += share * widen(pack.lanes[lane]);
            }
        }
        map += rows * columns * stride;
    }

    Pack result;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) result.lanes[lane] = narrow(sum[lane]);
    output[index] = result;
}

#ifdef __CUDACC__
extern "C" __global__ void deformable_attention(const Pack* __restrict__ value, const Point* __restrict__ locations,
                                                const float* __restrict__ weights, Pack* __restrict__ output, int count) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) attend(index, value, locations, weights, output);
}
#else
extern "C" void deformable_attention(const Pack* value, const Point* locations, const float* weights, Pack* output,
                                     int count) {
    for (int index = 0; index < count; ++index) attend(index, value, locations, weights, output);
}
#endif
