/* Tensors: typed, strided views of shared bytes. */
#include "core/base/tensor.h"

Tensor tensor_view(DataType type, int rank, const int64_t *shape, const void *data,
                   Storage *storage)
{
    Tensor tensor = {.type = type, .rank = rank, .data = (uint8_t *)data, .storage = storage};
    int64_t stride = type_info[type].block_bytes;
    for (int axis = rank - 1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.stride[axis] = stride;
        stride *= axis == rank - 1 ? shape[axis] / type_info[type].block_length : shape[axis];
    }
    return tensor;
}

bool tensor_allocate(Tensor *tensor, DataType type, int rank, const int64_t *shape, Error *error)
{
    *tensor = tensor_view(type, rank, shape, NULL, NULL);
    tensor->storage = storage_allocate(tensor_bytes(tensor), error);
    if (!tensor->storage)
        return false;
    tensor->data = storage_data(tensor->storage);
    return true;
}

int64_t tensor_count(const Tensor *tensor)
{
    return tensor_rows(tensor) * tensor_columns(tensor);
}

size_t tensor_bytes(const Tensor *tensor)
{
    return type_bytes(tensor->type, (size_t)tensor_count(tensor));
}

bool tensor_is_contiguous(const Tensor *tensor)
{
    Tensor packed = tensor_view(tensor->type, tensor->rank, tensor->shape, NULL, NULL);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] > 1 && tensor->stride[axis] != packed.stride[axis])
            return false;
    return true;
}
