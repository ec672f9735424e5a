/* Tensors that lie past 4 GiB, in files that are mostly a hole. */
#include "tests/models/edit.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

/* In both files of the model the final norm comes last. Cut to 32 bits, its new offset is 0. */
enum { NORM_BYTES = 128 * sizeof(float) };
static const int64_t far = (int64_t)1 << 32;

/* Moves the end of a file to `position`. */
static void move_norm(const char *path, int64_t position)
{
    char norm[NORM_BYTES];
    int file = open(path, O_RDWR | O_CLOEXEC);
    cr_assert_geq(file, 0);
    off_t start = lseek(file, -NORM_BYTES, SEEK_END);
    cr_assert_eq(read(file, norm, sizeof norm), NORM_BYTES);
    cr_assert_eq(ftruncate(file, start), 0);
    cr_assert_eq(pwrite(file, norm, sizeof norm, position), NORM_BYTES);
    close(file);
}

Test(large, a_gguf_offset_past_4_gib)
{
    edit_copy("llama3.2");
    Buffer file = edit_read("model.gguf");
    const char *name = "output_norm.weight";
    const char *entry = memmem(file.data, file.length, name, strlen(name));
    int64_t offset = 0;
    memcpy(&offset, entry + strlen(name) + 16, sizeof offset);
    const char *path = edit_patch("model.gguf", name, 16, &far, sizeof far);
    move_norm(path, (int64_t)file.length - NORM_BYTES - offset + far);
    cr_expect_leq(edit_error("llama3.2", path), REFERENCE_TOLERANCE);
    buffer_free(&file);
}

/* The new header's length is odd, so no tensor is aligned either. */
Test(large, a_safetensors_offset_past_4_gib)
{
    const char *folder = edit_copy("llama3.2");
    Buffer file = edit_read("model.safetensors");
    uint64_t length = 0;
    memcpy(&length, file.data, sizeof length);
    json_t *header = json_loadb(file.data + 8, length, 0, NULL);
    json_object_set_new(json_object_get(header, "model.norm.weight"), "data_offsets",
                        json_pack("[II]", (json_int_t)far, (json_int_t)far + NORM_BYTES));
    char *text = json_dumps(header, JSON_COMPACT);
    uint64_t odd_length = strlen(text) | 1;
    text[strlen(text)] = ' ';
    buffer_splice(&file, 8, length, text, odd_length);
    memcpy(file.data, &odd_length, sizeof odd_length);
    move_norm(edit_write("model.safetensors", file.data, file.length),
              8 + (int64_t)odd_length + far);
    cr_expect_leq(edit_error("llama3.2", folder), REFERENCE_TOLERANCE);
    free(text);
    json_decref(header);
    buffer_free(&file);
}
