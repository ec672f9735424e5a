/* Tensors: typed, strided views of shared bytes. */
#pragma once

#include "core/base/error.h"
#include "core/base/type.h"

enum { TENSOR_MAX_RANK = 4 };

/* Bytes that tensors share, counted by reference: a heap block or a mapped file. */
typedef struct Storage Storage;

Storage *storage_allocate(size_t bytes, Error *error); /* zeroed, aligned to 64 */
Storage *storage_map(const char *path, Error *error);  /* read-only; an empty file has size 0 */
Storage *storage_retain(Storage *storage);             /* both take NULL */
void storage_release(Storage *storage);
uint8_t *storage_data(const Storage *storage);
size_t storage_size(const Storage *storage);

/* A view. Copying one takes no reference: whoever keeps it retains `storage`. */
typedef struct {
    DataType type;
    int rank;
    int64_t shape[TENSOR_MAX_RANK];  /* slowest first, as in PyTorch: a matrix is [out, in] */
    int64_t stride[TENSOR_MAX_RANK]; /* in bytes; along the last axis, from block to block */
    uint8_t *data;                   /* files promise no alignment */
    Storage *storage;                /* NULL when the bytes are borrowed */
} Tensor;

/* A contiguous view of `data`, which lies in `storage`. */
Tensor tensor_view(DataType type, int rank, const int64_t *shape, const void *data,
                   Storage *storage);

/* A zeroed tensor on new storage, which the caller releases. */
bool tensor_allocate(Tensor *tensor, DataType type, int rank, const int64_t *shape, Error *error);

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
bool tensor_is_contiguous(const Tensor *tensor);

/* These change the view and never the bytes. They fail, leaving it alone, on an axis or a range
 * that it does not have, or where a quantised block would be cut. A view with no data keeps none.
 * Only a contiguous view can be reshaped. */
bool tensor_reshape(Tensor *tensor, int rank, const int64_t *shape, Error *error);
bool tensor_slice(Tensor *tensor, int axis, int64_t start, int64_t end, Error *error);
bool tensor_transpose(Tensor *tensor, int first_axis, int second_axis, Error *error);

/* Copies what the view sees into tensor_bytes() contiguous bytes. */
void tensor_pack(const Tensor *tensor, void *packed);

/* "[2, 784]", for messages. */
typedef struct {
    char text[96];
} ShapeText;
ShapeText shape_text(int rank, const int64_t *shape);

/* A tensor seen as a matrix: the last axis is the columns, and all others are the rows. */
static inline int64_t tensor_columns(const Tensor *tensor)
{
    return tensor->shape[tensor->rank - 1];
}

static inline int64_t tensor_rows(const Tensor *tensor)
{
    int64_t rows = 1;
    for (int axis = 0; axis + 1 < tensor->rank; axis++)
        rows *= tensor->shape[axis];
    return rows;
}
