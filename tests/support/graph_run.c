/* Running graph files through the program under test. */
#include "tests/support/graph_run.h"

#include "core/base/random.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>

void write_weights(const char *name, const TestWeight *weights)
{
    Buffer file = {0};
    (strstr(name, ".gguf") ? test_weights_gguf : test_weights_safetensors)(weights, &file);
    scratch_write(name, file.data, file.length);
    buffer_free(&file);
}

float *write_input(size_t count)
{
    Random random = {7};
    float *input = memory_zeroed(count, sizeof *input);
    for (size_t i = 0; i < count; i++)
        input[i] = (float)(2 * random_unit(&random) - 1);
    scratch_write("input.f32", input, count * sizeof *input);
    return input;
}

float *output_of(Outcome outcome, size_t count)
{
    cr_assert_eq(outcome.status, 0, "%s", outcome.errors);
    json_t *result = json_loads(outcome.output, 0, NULL);
    json_t *rows = json_object_get(result, "output");
    size_t columns = json_array_size(json_array_get(rows, 0));
    cr_assert_eq(json_array_size(rows) * columns, count, "%.200s", outcome.output);
    float *numbers = memory_zeroed(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        json_t *number = json_array_get(json_array_get(rows, i / columns), i % columns);
        numbers[i] = json_is_number(number) ? (float)json_number_value(number) : NAN;
    }
    json_decref(result);
    return numbers;
}

void assert_output(Outcome outcome, const float *expected, size_t count, double tolerance)
{
    float *found = output_of(outcome, count);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(found[i] - expected[i]) <= tolerance))
            cr_assert_fail("number %zu is %.9g, not %.9g", i, found[i], expected[i]);
    free(found);
}
