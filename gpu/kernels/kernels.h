/* The C interface to the kernels. Each launcher queues work on a stream and returns the launch's
 * status. Pointers are the device's. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "core/device.h"

/* Up to this many tokens take the decode kernels, which give each the result it would get alone. */
enum { DECODE_TOKENS = 8 };

/* A weight as packing.cuh lays it out. Rows start on 16 bytes, and float rows end in zeros. */
typedef struct {
    const uint8_t *data;
    size_t row_bytes;
    DataType type;
    int rows;
    int columns;
} DeviceMatrix;

/* What changes between replays of one CUDA graph. */
typedef struct {
    const int *position; /* of the step's first token */
    const int *tokens;
    uint8_t *const *blocks;
} DeviceStep;

typedef struct {
    const float *weight; /* NULL for ones */
    float epsilon;
    int length; /* 0 for no norm */
} DeviceNorm;

/* weights.cu */
size_t packed_row_bytes(DataType type, int columns);

/* From `count` rows as the file has them to the matrix's rows from `first` on. */
cudaError_t launch_pack(const uint8_t *file_rows, DeviceMatrix matrix, int first, int count,
                        cudaStream_t stream);

/* Rows as plain numbers: those that `ids` names, or `count` from `first` on with padded_width(). */
cudaError_t launch_embed(DeviceMatrix matrix, const int *ids, int count, float *output,
                         cudaStream_t stream);
cudaError_t launch_expand_to_f16(DeviceMatrix matrix, int first, int count, void *output,
                                 cudaStream_t stream);

/* A linear node, or one of the experts' products. Its `count` rows are numbered by `picks`, else
 * from 0. Pick p reads input row p / share, and writes output row p. */
typedef struct {
    struct {
        DeviceMatrix matrix;
        const DeviceMatrix *experts; /* with `chosen`, pick p takes experts[chosen[p]] instead */
        const float *bias;
        float *output;
    } parts[NODE_MAX_PARTS];
    int part_count;
    Activation activation;
    const float *input;
    int width;
    DeviceNorm norm;
    const float *residual;
    int count;
    const int *picks;
    int share;
    const int *chosen;
    bool has_quantised; /* among the matrices that it may read */
    bool has_floats;
} Product;

/* product.cu: up to DECODE_TOKENS rows, or any number with `chosen`. */
size_t product_scratch_bytes(int width);
cudaError_t launch_product(const Product *product, void *scratch, int multiprocessors,
                           cudaStream_t stream);

/* batch.cu: what surrounds cuBLAS. The first writes the normed inputs as F32, BF16 or F16, in rows
 * of padded_width(). F16 rows are scaled into its range, and `scales` says by how much. The second
 * applies those scales, the biases, the activation and the residual to each part's sums. */
typedef struct {
    const float *sums[NODE_MAX_PARTS];
    const float *scales[NODE_MAX_PARTS];
} BatchSums;
int padded_width(int width);
cudaError_t launch_narrow(const Product *product, DataType type, void *output, float *scales,
                          cudaStream_t stream);
cudaError_t launch_finish(const Product *product, BatchSums sums, cudaStream_t stream);

/* rows.cu. OP_ADD repeats `second` every `period` floats; OP_RELU has none. */
cudaError_t launch_elementwise(Op op, const float *first, const float *second, size_t period,
                               float *output, size_t count, cudaStream_t stream);
cudaError_t launch_norm(DeviceNorm norm, const float *input, float *output, int runs,
                        cudaStream_t stream);
cudaError_t launch_softmax(const float *input, float *output, int rows, int width,
                           cudaStream_t stream);

/* One layer's share of the KV cache. */
typedef struct {
    DeviceStep step;
    HeadShape shape;
    DataType type;
    size_t offset; /* in each block */
} DeviceCache;

/* rope.cu: norms and turns heads. Queries go to `output`; keys and values, if any, to the cache. */
typedef struct {
    DeviceCache cache;
    const float *frequencies; /* NULL for no turning */
    int pairs;
    float magnitude;
    bool interleaved;
    const float *queries;
    int query_heads;
    DeviceNorm query_norm;
    float *output;
    const float *keys;
    DeviceNorm key_norm;
    const float *values;
    int tokens;
} Rotation;
cudaError_t launch_rotation(const Rotation *rotation, cudaStream_t stream);

typedef struct {
    DeviceCache cache;
    const float *queries;
    float *output;
    int count;
    int first; /* the token of the step that row 0 is */
    int window;
    float *partials;   /* attention_partial_bytes() */
    unsigned *tickets; /* DECODE_TOKENS for each head; zero before and after */
} Attention;

/* attention_decode.cu and attention_prefill.cu */
size_t attention_partial_bytes(HeadShape shape);
cudaError_t launch_decode_attention(const Attention *attention, cudaStream_t stream);
cudaError_t launch_prefill_attention(const Attention *attention, cudaStream_t stream);

/* experts.cu. Pick p is the choice of rank p % used for token p / used. */
typedef struct {
    int tokens;
    int experts;
    int used;
    bool normalise;
    float *probabilities; /* [tokens][experts]; routing spoils them */
    int *chosen;          /* by pick, as are the next two */
    float *weights;
    float *results; /* rows of `width` */
    int *counts;    /* by expert */
    int *picks;     /* [experts][tokens] */
    int width;
    const float *residual;
    float *output;
} Routing;
cudaError_t launch_route(const Routing *routing, cudaStream_t stream);
cudaError_t launch_group_by_expert(const Routing *routing, cudaStream_t stream);
cudaError_t launch_mix(const Routing *routing, cudaStream_t stream);

#ifdef __cplusplus
}
#endif
