/* Tensors: typed, strided views of shared bytes. */
#include "core/base/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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

ShapeText shape_text(int rank, const int64_t *shape)
{
    ShapeText result = {"["};
    char *end = result.text + 1;
    for (int axis = 0; axis < rank; axis++)
        end += sprintf(end, "%s%" PRId64, axis ? ", " : "", shape[axis]);
    *end = ']';
    return result;
}

static bool check_axis(const Tensor *tensor, int axis, Error *error)
{
    return (axis >= 0 && axis < tensor->rank) ||
           error_set(error, "expected an axis of the shape %s, found %d",
                     shape_text(tensor->rank, tensor->shape).text, axis);
}

static bool check_whole_blocks(const Tensor *tensor, int64_t columns, Error *error)
{
    const TypeInfo *type = &type_info[tensor->type];
    return columns % type->block_length == 0 ||
           error_set(error, "expected whole %s blocks of %d along the last axis, found %" PRId64,
                     type->name, type->block_length, columns);
}

bool tensor_reshape(Tensor *tensor, int rank, const int64_t *shape, Error *error)
{
    int64_t left = tensor_count(tensor);
    for (int axis = 0; axis < rank; axis++)
        left = shape[axis] > 0 && left % shape[axis] == 0 ? left / shape[axis] : 0;
    if (left != 1)
        return error_set(error, "expected a shape of %" PRId64 " numbers, found %s",
                         tensor_count(tensor), shape_text(rank, shape).text);
    if (!tensor_is_contiguous(tensor))
        return error_set(error, "expected a contiguous tensor, found a strided view");
    if (!check_whole_blocks(tensor, shape[rank - 1], error))
        return false;
    *tensor = tensor_view(tensor->type, rank, shape, tensor->data, tensor->storage);
    return true;
}

bool tensor_slice(Tensor *tensor, int axis, int64_t start, int64_t end, Error *error)
{
    if (!check_axis(tensor, axis, error))
        return false;
    if (start < 0 || start >= end || end > tensor->shape[axis])
        return error_set(error,
                         "expected a range within 0 to %" PRId64 ", found %" PRId64 " to %" PRId64,
                         tensor->shape[axis], start, end);
    bool last = axis == tensor->rank - 1;
    if (last &&
        !(check_whole_blocks(tensor, start, error) && check_whole_blocks(tensor, end, error)))
        return false;
    if (tensor->data)
        tensor->data +=
            start / (last ? type_info[tensor->type].block_length : 1) * tensor->stride[axis];
    tensor->shape[axis] = end - start;
    return true;
}

bool tensor_transpose(Tensor *tensor, int first_axis, int second_axis, Error *error)
{
    if (!check_axis(tensor, first_axis, error) || !check_axis(tensor, second_axis, error))
        return false;
    int last = tensor->rank - 1;
    if (type_info[tensor->type].block_length > 1 && (first_axis == last) != (second_axis == last))
        return error_set(error, "expected F32, F16 or BF16 to transpose, found %s",
                         type_info[tensor->type].name);
    Tensor before = *tensor;
    tensor->shape[first_axis] = before.shape[second_axis];
    tensor->shape[second_axis] = before.shape[first_axis];
    tensor->stride[first_axis] = before.stride[second_axis];
    tensor->stride[second_axis] = before.stride[first_axis];
    return true;
}

/* Returns the end of what it wrote. */
static uint8_t *pack_axis(const Tensor *tensor, int axis, const uint8_t *from, uint8_t *to)
{
    int64_t count = tensor->shape[axis];
    int64_t stride = tensor->stride[axis];
    if (axis + 1 < tensor->rank) {
        for (int64_t index = 0; index < count; index++)
            to = pack_axis(tensor, axis + 1, from + index * stride, to);
        return to;
    }
    /* Quantised rows are always in one piece, which leaves the 4-byte and 2-byte types. */
    size_t bytes = type_bytes(tensor->type, (size_t)count);
    if (stride == type_info[tensor->type].block_bytes)
        memcpy(to, from, bytes);
    else if (tensor->type == TYPE_F32)
        for (int64_t index = 0; index < count; index++)
            memcpy(to + index * 4, from + index * stride, 4);
    else
        for (int64_t index = 0; index < count; index++)
            memcpy(to + index * 2, from + index * stride, 2);
    return to + bytes;
}

void tensor_pack(const Tensor *tensor, void *packed)
{
    pack_axis(tensor, 0, tensor->data, packed);
}
