/* Buffers, files and 16-bit floats. */
#include "core/base/file.h"
#include "core/base/half.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <math.h>

Test(base, buffer_splices_and_stays_terminated)
{
    Buffer buffer = {0};
    cr_assert_str_eq(buffer_text(&buffer), "");
    buffer_format(&buffer, "%s %d", "one", 23);
    buffer_splice(&buffer, 1, 2, "ther", 4);
    cr_assert_str_eq(buffer_text(&buffer), "other 23");
    buffer_truncate(&buffer, 5);
    cr_assert_str_eq(buffer_text(&buffer), "other");
    buffer_free(&buffer);
}

Test(base, a_file_past_the_limit_is_refused)
{
    const char *path = scratch_write_text("deep/er/file", "12345");
    Buffer contents = {0};
    Error error;
    cr_assert(file_read(path, 5, &contents, &error));
    cr_assert_str_eq(contents.data, "12345");
    cr_assert_not(file_read(path, 4, &contents, &error));
    cr_assert_not_null(strstr(error.message, "limit of 4 bytes"));
    buffer_free(&contents);
}

Test(base, every_half_survives_a_round_trip_and_ties_go_to_even)
{
    int wrong = 0;
    for (uint16_t half = 0; half < 0x7bff; half++) {
        float value = float_from_f16(half);
        float middle = (value + float_from_f16(half + 1)) / 2;
        wrong += float_to_f16(-value) != (half | 0x8000);
        wrong += float_to_f16(middle) != half + (half & 1);
    }
    cr_assert_eq(wrong, 0);
    cr_assert_eq(float_from_f16(0x3c00), 1.0f);
    cr_assert_eq(float_from_f16(1), 0x1p-24f);
    cr_assert_eq(float_to_f16(65520.0f), 0x7c00);
    cr_assert(isnan(float_from_f16(float_to_f16(NAN))));
    cr_assert_eq(float_to_bf16(1.00390625f), 0x3f80);
}
